#include "ascend_runtime/stream.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace kiln::npu {
namespace {

// Bounds what a caller who never waits can pile up.
constexpr size_t kMaxPendingActions = 16384;

int32_t Milliseconds(absl::Duration timeout) {
  return std::clamp<int64_t>(absl::ToInt64Milliseconds(timeout), 1, INT32_MAX);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Stream>> Stream::Open(const Cann& cann, int card,
                                                     absl::Duration timeout) {
  ABSL_RETURN_IF_ERROR(KILN_ACL(cann, aclrtSetDevice, card));
  std::unique_ptr<Stream> stream(new Stream(cann, card, timeout));
  ABSL_RETURN_IF_ERROR(KILN_ACL(cann, aclrtCreateContext, &stream->context_, card));
  ABSL_RETURN_IF_ERROR(KILN_ACL(cann, aclrtCreateStream, &stream->stream_));
  return stream;
}

Stream::~Stream() {
  if (stream_ != nullptr) {
    if (!Synchronize().ok()) return;
    cann_.aclrtDestroyStream(stream_);
  }
  if (context_ != nullptr) cann_.aclrtDestroyContext(context_);
  cann_.aclrtResetDevice(card_);
}

absl::Status Stream::MakeCurrent() {
  if (absl::MutexLock lock(mutex_); !loss_.ok()) return loss_;
  // Every time, since other code on this thread may have changed it.
  return KILN_ACL(cann_, aclrtSetCurrentContext, context_);
}

absl::Status Stream::Enter() {
  if (absl::ReleasableMutexLock lock(mutex_); actions_.size() >= kMaxPendingActions) {
    lock.Release();
    return Synchronize();
  }
  return MakeCurrent();
}

void Stream::AfterQueuedWork(absl::AnyInvocable<void()> action) {
  absl::MutexLock lock(mutex_);
  actions_.push_back(std::move(action));
}

absl::Status Stream::Synchronize() {
  absl::MutexLock waiting(waiting_);
  // Taken first: what is added during the wait may follow work that the wait does not cover.
  std::vector<absl::AnyInvocable<void()>> due;
  if (absl::MutexLock lock(mutex_); loss_.ok()) {
    due.swap(actions_);
  } else {
    return loss_;
  }
  absl::Status status = MakeCurrent();
  if (status.ok()) {
    status = KILN_ACL(cann_, aclrtSynchronizeStreamWithTimeout, stream_, Milliseconds(timeout_));
  }
  if (status.ok()) {
    for (auto& action : due) action();
    return status;
  }
  absl::MutexLock lock(mutex_);
  loss_ = {absl::IsDeadlineExceeded(status) ? status.code() : absl::StatusCode::kAborted,
           absl::StrCat("card ", card_, ": ", status.message())};
  return loss_;
}

}  // namespace kiln::npu
