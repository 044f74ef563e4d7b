// Huawei's Ascend cards, through CANN. CANN is loaded by the first call here, and not before.

#ifndef KILN_ASCEND_RUNTIME_ASCEND_DEVICE_H_
#define KILN_ASCEND_RUNTIME_ASCEND_DEVICE_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "runtime/device.h"
#include "tensor/target.h"

namespace kiln {

// One stream on one card. Nothing but Synchronize waits for the card, unless its memory or the
// pinned memory for copies is full. Memory and kernels may be let go while queued work uses them.
//
// A fault or a timeout loses the device: Synchronize reports it, as Aborted or DeadlineExceeded,
// and so does every later call. What it held on the card is then freed only when the process ends.
class AscendDevice : public Device {
 public:
  struct Options {
    // As CANN numbers the cards that this process sees.
    int card = 0;
    // For each wait for the card.
    absl::Duration timeout = absl::Minutes(10);
    // Freed memory that is kept for reuse.
    int64_t max_idle_bytes = int64_t{1} << 30;
    // Pinned host memory, taken at the first copy.
    int64_t staging_bytes = 32 << 20;
    // aclnn executors that are kept for reuse.
    int max_executors = 4096;
  };

  struct Properties {
    // The only one that the card runs.
    Target target;
    int64_t vector_cores = 0;
    // Of the card's memory, when the device was opened.
    int64_t free_bytes = 0;
    int64_t total_bytes = 0;
  };

  static absl::StatusOr<std::unique_ptr<AscendDevice>> Open(const Options& options);

  virtual const Properties& properties() const = 0;
};

absl::StatusOr<int> CountAscendCards();

// For a process that is done with CANN for good, after its last device is gone.
void FinalizeCann();

}  // namespace kiln

#endif  // KILN_ASCEND_RUNTIME_ASCEND_DEVICE_H_
