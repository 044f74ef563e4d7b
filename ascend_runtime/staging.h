#ifndef KILN_ASCEND_RUNTIME_STAGING_H_
#define KILN_ASCEND_RUNTIME_STAGING_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "ascend_runtime/stream.h"

namespace kiln::npu {

// Copies between any host memory and the card. They pass through one block of pinned memory,
// without which CANN would not queue them, and wait for the stream only when it is full.
// Thread-safe.
class Staging {
 public:
  Staging(Stream& stream, int64_t capacity) : stream_(stream), capacity_(capacity) {}
  ~Staging();

  // The host's bytes have been read on return.
  absl::Status ToDevice(std::byte* device, std::span<const std::byte> host);
  // The host's bytes are written by the end of the stream's next Synchronize.
  absl::Status ToHost(std::span<std::byte> host, const std::byte* device);

 private:
  // A part of the block, of at most `bytes`, that no queued copy uses.
  absl::StatusOr<std::span<std::byte>> Reserve(size_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Keeps the part until its copy has run, and then passes its bytes on to `host`, if not null.
  void Hold(std::span<const std::byte> part, std::byte* host);

  Stream& stream_;
  const size_t capacity_;
  // Shared with the stream's actions, which may run after this is gone.
  const std::shared_ptr<std::atomic<int>> parts_held_ = std::make_shared<std::atomic<int>>();
  absl::Mutex mutex_;
  void* block_ ABSL_GUARDED_BY(mutex_) = nullptr;
  size_t used_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln::npu

#endif  // KILN_ASCEND_RUNTIME_STAGING_H_
