#ifndef KILN_SERVER_TASK_H_
#define KILN_SERVER_TASK_H_

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"

namespace kiln {
namespace task_internal {

// What a task is, whatever its result. Whoever runs the coroutine holds a reference to this, so a
// frame is only ever destroyed while it is suspended.
class State {
 public:
  ~State() {
    if (frame) frame.destroy();
  }

  void Start() {
    mutex_.lock();
    const bool first = !std::exchange(started_, true);
    mutex_.unlock();
    if (first && frame) frame.resume();
  }

  // False if there is nothing left to wait for.
  bool AddWaiter(std::weak_ptr<State> waiter) {
    absl::MutexLock lock(mutex_);
    if (!done_) waiters_.push_back(std::move(waiter));
    return !done_;
  }

  bool done() {
    absl::MutexLock lock(mutex_);
    return done_;
  }

  void Finish() {
    mutex_.lock();
    done_ = true;
    const std::vector<std::weak_ptr<State>> waiters = std::move(waiters_);
    mutex_.unlock();
    for (const std::weak_ptr<State>& waiter : waiters) {
      if (const std::shared_ptr<State> alive = waiter.lock()) alive->frame.resume();
    }
  }

  std::coroutine_handle<> frame;

 private:
  absl::Mutex mutex_;
  bool started_ = false;
  bool done_ = false;
  std::vector<std::weak_ptr<State>> waiters_;
};

}  // namespace task_internal

// A result that is computed once, by a coroutine, and that any number of other tasks may await
// without holding a thread. Copies share the computation. Thread-safe.
//
// A task runs once it is started or awaited, on that thread until it has to wait, and then on the
// thread that ends the wait. To cancel it, drop it: when its last copy goes, its coroutine is
// destroyed where it waits, which in turn drops the tasks that it holds. So work stops exactly when
// nobody awaits it. A coroutine outlives its caller, and should take its parameters by value.
template <typename T>
class Task {
  struct State : task_internal::State {
    std::optional<T> result;
  };

 public:
  // Refers to a task without keeping it alive.
  class Weak {
   public:
    Weak() = default;
    explicit Weak(const Task& task) : state_(task.state_) {}
    // An empty task if all have dropped it.
    Task Lock() const { return Task(state_.lock()); }
    bool expired() const { return state_.expired(); }

   private:
    std::weak_ptr<State> state_;
  };

  Task() = default;
  explicit operator bool() const { return state_ != nullptr; }

  // A task without a coroutine, which ends when somebody calls Resolve, once.
  static Task Unresolved() { return Task(std::make_shared<State>()); }
  void Resolve(T result) const {
    state_->result.emplace(std::move(result));
    state_->Finish();
  }

  // Runs the task until it first has to wait. Does nothing if it has been started.
  void Start() const { state_->Start(); }

  // Null until the task has ended.
  const T* result() const { return state_->done() ? &*state_->result : nullptr; }

  // Blocks until the result is there. For threads that belong to neither gRPC nor a worker pool.
  const T& Wait() const {
    absl::Notification done;
    const Task<bool> waiter = Notify(*this, &done);
    waiter.Start();
    done.WaitForNotification();
    return *state_->result;
  }

  // The rest is for the compiler. The result of co_await lives as long as the task.
  bool await_ready() const { return false; }
  template <typename Promise>
  bool await_suspend(std::coroutine_handle<Promise> waiter) const {
    // Once the waiter is added, another thread may resume it and destroy *this.
    const std::shared_ptr<State> state = state_;
    state->Start();
    return state->AddWaiter(waiter.promise().state);
  }
  const T& await_resume() const { return *state_->result; }

  struct promise_type {
    struct Finisher : std::suspend_always {
      void await_suspend(std::coroutine_handle<promise_type> frame) const noexcept {
        const std::shared_ptr<State> state = frame.promise().state.lock();
        std::exchange(state->frame, nullptr).destroy();
        state->Finish();
      }
    };

    Task get_return_object() {
      Task task = Unresolved();
      task.state_->frame = std::coroutine_handle<promise_type>::from_promise(*this);
      state = task.state_;
      return task;
    }
    std::suspend_always initial_suspend() { return {}; }
    Finisher final_suspend() noexcept { return {}; }
    void return_value(T result) { state.lock()->result.emplace(std::move(result)); }
    void unhandled_exception() { std::terminate(); }

    std::weak_ptr<State> state;
  };

 private:
  explicit Task(std::shared_ptr<State> state) : state_(std::move(state)) {}

  static Task<bool> Notify(Task task, absl::Notification* done) {
    co_await task;
    done->Notify();
    co_return true;
  }

  std::shared_ptr<State> state_;
};

}  // namespace kiln

#endif  // KILN_SERVER_TASK_H_
