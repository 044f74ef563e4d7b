#ifndef KILN_SERVER_CACHE_SERIAL_THREAD_H_
#define KILN_SERVER_CACHE_SERIAL_THREAD_H_

#include <deque>
#include <thread>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"

namespace kiln {

// A thread that does what it is given, in order. Thread-safe.
class SerialThread {
 public:
  using Work = absl::AnyInvocable<void()>;

  ~SerialThread() { Finish(); }

  // Requires work that is not null.
  void Post(Work work) {
    absl::MutexLock lock(mutex_);
    queue_.push_back(std::move(work));
  }

  // Does what has been posted, and ends the thread. Only one thread may call this.
  void Finish() {
    if (!thread_.joinable()) return;
    Post(nullptr);
    thread_.join();
  }

 private:
  bool HasWork() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !queue_.empty(); }

  Work Next() {
    absl::MutexLock lock(mutex_, absl::Condition(this, &SerialThread::HasWork));
    Work work = std::move(queue_.front());
    queue_.pop_front();
    return work;
  }

  absl::Mutex mutex_;
  std::deque<Work> queue_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_{[this] {
    while (Work work = Next()) work();
  }};
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SERIAL_THREAD_H_
