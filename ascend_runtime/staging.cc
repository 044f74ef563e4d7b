#include "ascend_runtime/staging.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "runtime/arena.h"

namespace kiln::npu {
namespace {

// The card takes one part of a large upload while the host fills the next.
constexpr size_t kMaxPartBytes = 2 << 20;

}  // namespace

Staging::~Staging() {
  if (block_ == nullptr) return;
  stream_.AfterQueuedWork([&cann = stream_.cann(), block = block_] { cann.aclrtFreeHost(block); });
}

absl::StatusOr<std::span<std::byte>> Staging::Reserve(size_t bytes) {
  ABSL_RETURN_IF_ERROR(stream_.Enter());
  if (block_ == nullptr) {
    ABSL_RETURN_IF_ERROR(KILN_ACL(stream_.cann(), aclrtMallocHost, &block_, capacity_));
  }
  if (used_ >= capacity_ && *parts_held_ > 0) ABSL_RETURN_IF_ERROR(stream_.Synchronize());
  if (*parts_held_ == 0) used_ = 0;
  const std::span<std::byte> part(static_cast<std::byte*>(block_) + used_,
                                  std::min({bytes, kMaxPartBytes, capacity_ - used_}));
  used_ += AlignUp(part.size());
  return part;
}

void Staging::Hold(std::span<const std::byte> part, std::byte* host) {
  ++*parts_held_;
  stream_.AfterQueuedWork([part, host, held = parts_held_] {
    if (host != nullptr) std::ranges::copy(part, host);
    --*held;
  });
}

absl::Status Staging::ToDevice(std::byte* device, std::span<const std::byte> host) {
  absl::MutexLock lock(mutex_);
  for (size_t done = 0; done < host.size();) {
    ABSL_ASSIGN_OR_RETURN(const std::span<std::byte> part, Reserve(host.size() - done));
    std::ranges::copy(host.subspan(done, part.size()), part.data());
    ABSL_RETURN_IF_ERROR(KILN_ACL(stream_.cann(), aclrtMemcpyAsync, device + done, part.size(),
                                  part.data(), part.size(), acl::CopyKind::kToDevice,
                                  stream_.handle()));
    Hold(part, nullptr);
    done += part.size();
  }
  return absl::OkStatus();
}

absl::Status Staging::ToHost(std::span<std::byte> host, const std::byte* device) {
  absl::MutexLock lock(mutex_);
  for (size_t done = 0; done < host.size();) {
    ABSL_ASSIGN_OR_RETURN(const std::span<std::byte> part, Reserve(host.size() - done));
    ABSL_RETURN_IF_ERROR(KILN_ACL(stream_.cann(), aclrtMemcpyAsync, part.data(), part.size(),
                                  device + done, part.size(), acl::CopyKind::kToHost,
                                  stream_.handle()));
    Hold(part, host.data() + done);
    done += part.size();
  }
  return absl::OkStatus();
}

}  // namespace kiln::npu
