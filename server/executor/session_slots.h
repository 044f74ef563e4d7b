#ifndef KILN_SERVER_EXECUTOR_SESSION_SLOTS_H_
#define KILN_SERVER_EXECUTOR_SESSION_SLOTS_H_

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

namespace kiln {

// Counts and bounds the executor's open sessions. Thread-safe.
class SessionSlots {
 public:
  explicit SessionSlots(int limit) : limit_(limit) {}

  // If it succeeds, Return must follow.
  absl::Status Take() {
    absl::MutexLock lock(mutex_);
    if (closed_) return absl::UnavailableError("the server is stopping");
    if (taken_ == limit_) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the server is at its limit of --max-sessions=", limit_));
    }
    ++taken_;
    return absl::OkStatus();
  }

  void Return() {
    absl::MutexLock lock(mutex_);
    --taken_;
  }

  // Sends new sessions elsewhere, since one that is cut short cannot be resumed.
  void Close() {
    absl::MutexLock lock(mutex_);
    closed_ = true;
  }

  int taken() const {
    absl::MutexLock lock(mutex_);
    return taken_;
  }

 private:
  const int limit_;
  mutable absl::Mutex mutex_;
  int taken_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace kiln

#endif  // KILN_SERVER_EXECUTOR_SESSION_SLOTS_H_
