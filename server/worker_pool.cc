#include "server/worker_pool.h"

#include <utility>

#include "absl/log/log.h"

namespace kiln {
namespace {

using Reply = Task<absl::StatusOr<std::string>>;

constexpr absl::Duration kIdleCheckInterval = absl::Milliseconds(250);

// True while a pool's thread hands over a reply and has not yet queued a job in doing so. It will
// take that job itself, which saves waking another thread between a plan and its first kernel.
thread_local bool about_to_be_idle = false;

absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace

struct WorkerPool::Job {
  std::string request;
  Reply::Weak reply;
};

absl::Status WorkerPool::StartAll() {
  std::vector<Task<absl::Status>> started;
  mutex_.lock();
  while (threads_.size() < options_.size) {
    started.push_back(Task<absl::Status>::Unresolved());
    threads_.emplace_back(&WorkerPool::Serve, this, started.back());
  }
  mutex_.unlock();
  absl::Status status;
  for (const Task<absl::Status>& worker : started) status.Update(worker.Wait());
  return status;
}

Reply WorkerPool::Run(std::string request, Flow flow) {
  const Reply reply = Reply::Unresolved();
  const auto job = std::make_shared<Job>(std::move(request), Reply::Weak(reply));
  if (!Enqueue(job, flow)) co_return Stopping();
  co_return co_await reply;
}

void WorkerPool::Stop() {
  mutex_.lock();
  stopping_ = true;
  for (absl::CondVar* wake : idle_) wake->Signal();
  std::vector<std::thread> threads = std::move(threads_);
  mutex_.unlock();
  for (std::thread& thread : threads) thread.join();
  while (const std::shared_ptr<Job> job = NextJob()) {
    if (const Reply reply = job->reply.Lock()) reply.Resolve(Stopping());
  }
}

bool WorkerPool::Enqueue(const std::shared_ptr<Job>& job, Flow flow) {
  absl::MutexLock lock(mutex_);
  if (stopping_) return false;
  const bool first_in_line = queue_.empty();
  queue_.Push(flow, job);
  ++queued_;
  if (std::exchange(about_to_be_idle, false) && first_in_line) return true;
  if (!idle_.empty()) {
    idle_.back()->Signal();
    idle_.pop_back();
  } else if (threads_.size() < options_.size) {
    threads_.emplace_back(&WorkerPool::Serve, this, Task<absl::Status>());
  }
  return true;
}

void WorkerPool::Serve(Task<absl::Status> started) {
  Supervisor supervisor(&program_, &options_.worker, &counters_);
  const auto stopping = [this] { return stopping_.load(); };
  const bool keep_ready = static_cast<bool>(started);
  if (keep_ready) started.Resolve(supervisor.EnsureWorker(stopping));
  while (!stopping_) {
    if (const std::shared_ptr<Job> job = NextJob()) {
      absl::StatusOr<std::string> result =
          supervisor.Run(job->request, [&] { return stopping_ || job->reply.expired(); });
      if (!result.ok() && stopping_) result = Stopping();
      about_to_be_idle = true;
      if (const Reply reply = job->reply.Lock()) reply.Resolve(std::move(result));
      about_to_be_idle = false;
      supervisor.RetireIfGrown();
    } else if (keep_ready && !stopping_) {
      const absl::Status status = supervisor.EnsureWorker(stopping);
      LOG_IF_EVERY_N_SEC(WARNING, !status.ok() && !stopping_, 60) << status.message();
    }
  }
}

std::shared_ptr<WorkerPool::Job> WorkerPool::NextJob() {
  absl::MutexLock lock(mutex_);
  if (queue_.empty() && !stopping_) {
    absl::CondVar wake;
    idle_.push_back(&wake);
    wake.WaitWithTimeout(&mutex_, kIdleCheckInterval);
    std::erase(idle_, &wake);
  }
  while (!queue_.empty()) {
    --queued_;
    if (std::shared_ptr<Job> job = queue_.Pop().lock()) return job;
  }
  return nullptr;
}

}  // namespace kiln
