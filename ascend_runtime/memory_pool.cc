#include "ascend_runtime/memory_pool.h"

#include <algorithm>
#include <iterator>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "runtime/arena.h"

namespace kiln::npu {
namespace {

constexpr int64_t kGranule = 512;
// An idle block is reused if it wastes at most this fraction of the size asked for.
constexpr int64_t kWasteDivisor = 8;

}  // namespace

absl::StatusOr<std::shared_ptr<std::byte>> MemoryPool::Allocate(int64_t bytes) {
  if (bytes < 0 || bytes > kMaxBufferBytes) {
    return absl::InvalidArgumentError(absl::StrCat("cannot allocate ", bytes, " bytes"));
  }
  ABSL_RETURN_IF_ERROR(stream_.Enter());
  const int64_t rounded = AlignUp(std::max<int64_t>(bytes, 1), kGranule);
  Block block = Reuse(rounded);
  if (block.address == nullptr) {
    ABSL_ASSIGN_OR_RETURN(block, AllocateOnCard(rounded));
  }
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(block.address),
                                    [this, block](std::byte*) { Free(block); });
}

MemoryPool::Block MemoryPool::Reuse(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  const auto fit = idle_.lower_bound(bytes);
  if (fit == idle_.end() || fit->first - bytes > bytes / kWasteDivisor) return {};
  const Block block{fit->first, fit->second};
  idle_bytes_ -= block.bytes;
  idle_.erase(fit);
  return block;
}

absl::StatusOr<MemoryPool::Block> MemoryPool::AllocateOnCard(int64_t bytes) {
  Block block{bytes};
  const auto attempt = [&] {
    return KILN_ACL(stream_.cann(), aclrtMalloc, &block.address, bytes,
                    acl::MallocPolicy::kHugeFirst);
  };
  absl::Status status = attempt();
  if (absl::IsResourceExhausted(status)) {
    Trim(0);
    ABSL_RETURN_IF_ERROR(stream_.Synchronize());
    status = attempt();
  }
  if (status.ok()) return block;
  return absl::Status(status.code(), absl::StrCat("cannot allocate ", bytes,
                                                  " bytes on the card: ", status.message()));
}

void MemoryPool::Free(Block block) {
  {
    absl::MutexLock lock(mutex_);
    idle_.emplace(block.bytes, block.address);
    idle_bytes_ += block.bytes;
  }
  Trim(max_idle_bytes_);
}

void MemoryPool::Trim(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  while (idle_bytes_ > bytes) {
    const auto largest = std::prev(idle_.end());
    stream_.AfterQueuedWork(
        [&cann = stream_.cann(), address = largest->second] { cann.aclrtFree(address); });
    idle_bytes_ -= largest->first;
    idle_.erase(largest);
  }
}

}  // namespace kiln::npu
