#ifndef KILN_ASCEND_RUNTIME_STREAM_H_
#define KILN_ASCEND_RUNTIME_STREAM_H_

#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "ascend_runtime/cann.h"

namespace kiln::npu {

// A context on one card, and the queue of work in it. Thread-safe.
//
// A wait that fails, by a fault or a timeout, loses the stream: all later calls give that error.
// Its work may still be running, so nothing that it holds is ever freed; the driver takes it back
// when the process ends.
class Stream {
 public:
  // `timeout` is for each wait.
  static absl::StatusOr<std::unique_ptr<Stream>> Open(const Cann& cann, int card,
                                                      absl::Duration timeout);
  // Waits for the queue.
  ~Stream();

  const Cann& cann() const { return cann_; }
  acl::Stream handle() const { return stream_; }

  // Comes before any call of CANN, whose current context belongs to the thread.
  absl::Status Enter();

  // Runs `action`, in the stream's context, once all work queued so far has finished. That is at
  // the next Synchronize, or an Enter that finds thousands waiting. It must not use the stream.
  void AfterQueuedWork(absl::AnyInvocable<void()> action);

  absl::Status Synchronize();

 private:
  Stream(const Cann& cann, int card, absl::Duration timeout)
      : cann_(cann), card_(card), timeout_(timeout) {}

  absl::Status MakeCurrent();

  const Cann& cann_;
  const int card_;
  const absl::Duration timeout_;
  acl::Context context_ = nullptr;
  acl::Stream stream_ = nullptr;

  // Held through a wait and its actions, so that no thread returns before they have run.
  absl::Mutex waiting_;
  absl::Mutex mutex_ ABSL_ACQUIRED_AFTER(waiting_);
  absl::Status loss_ ABSL_GUARDED_BY(mutex_);
  std::vector<absl::AnyInvocable<void()>> actions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace kiln::npu

#endif  // KILN_ASCEND_RUNTIME_STREAM_H_
