#ifndef KILN_ASCEND_RUNTIME_MEMORY_POOL_H_
#define KILN_ASCEND_RUNTIME_MEMORY_POOL_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "ascend_runtime/stream.h"

namespace kiln::npu {

// Device memory in the order of one stream. A block may be let go while queued work uses it, and be
// handed out again at once, since its next owner's work is queued behind. It returns to CANN only
// after the stream has drained. Thread-safe.
class MemoryPool {
 public:
  // Keeps at most `max_idle_bytes` for reuse.
  MemoryPool(Stream& stream, int64_t max_idle_bytes)
      : stream_(stream), max_idle_bytes_(max_idle_bytes) {}
  ~MemoryPool() { Trim(0); }

  // Uninitialised, and never null. It waits for the stream only if the card is full.
  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes);

 private:
  struct Block {
    int64_t bytes = 0;
    void* address = nullptr;
  };

  // The address is null if no idle block fits well.
  Block Reuse(int64_t bytes);
  absl::StatusOr<Block> AllocateOnCard(int64_t bytes);
  void Free(Block block);
  // Gives up the largest idle blocks until the rest hold at most `bytes`.
  void Trim(int64_t bytes);

  Stream& stream_;
  const int64_t max_idle_bytes_;
  absl::Mutex mutex_;
  std::multimap<int64_t, void*> idle_ ABSL_GUARDED_BY(mutex_);
  int64_t idle_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln::npu

#endif  // KILN_ASCEND_RUNTIME_MEMORY_POOL_H_
