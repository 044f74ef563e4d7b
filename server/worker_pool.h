#ifndef KILN_SERVER_WORKER_POOL_H_
#define KILN_SERVER_WORKER_POOL_H_

#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "process/child_process.h"
#include "server/fair_queue.h"
#include "server/supervisor.h"
#include "server/task.h"

namespace kiln {

// Runs jobs in worker processes, each with a thread here to supervise it. Thread-safe.
class WorkerPool {
 public:
  struct Options {
    int size = 1;
    Supervisor::Options worker;
  };

  // Workers start when there is a job and none is idle.
  WorkerPool(Executable program, Options options)
      : program_(std::move(program)), options_(std::move(options)) {}
  ~WorkerPool() { Stop(); }

  // Starts all workers now, waits until they are ready, and keeps their number up from then on.
  // Call it before any job.
  absl::Status StartAll();

  // The reply of Supervisor::Run. Dropping the task takes the job off the queue, or stops it.
  Task<absl::StatusOr<std::string>> Run(std::string request, Flow flow);

  // Kills the workers. Jobs, now and later, end as Unavailable.
  void Stop();

  const Supervisor::Counters& counters() const { return counters_; }
  // Jobs that wait for a worker. One that was dropped counts until its turn comes.
  int64_t queued() const { return queued_; }

 private:
  struct Job;

  // False if the pool has stopped.
  bool Enqueue(const std::shared_ptr<Job>& job, Flow flow);
  // With `started`, the thread keeps a worker ready and reports on the first one.
  void Serve(Task<absl::Status> started);
  // Null if there is none after a short wait.
  std::shared_ptr<Job> NextJob();

  const Executable program_;
  const Options options_;
  Supervisor::Counters counters_;
  std::atomic<int64_t> queued_;
  std::atomic<bool> stopping_;

  absl::Mutex mutex_;
  FairQueue<std::weak_ptr<Job>> queue_ ABSL_GUARDED_BY(mutex_);
  // The last to become idle is woken first: its worker is the warmest.
  std::vector<absl::CondVar*> idle_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace kiln

#endif  // KILN_SERVER_WORKER_POOL_H_
