// Sharing work among GNU OpenMP's threads, which oneDNN and PyTorch use too.

#ifndef KILN_RUNTIME_CPU_THREADS_H_
#define KILN_RUNTIME_CPU_THREADS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace kiln {

// How many threads a kernel may use: OMP_NUM_THREADS if that is set, else the cores of the affinity
// mask, within the cgroup's CPU limit.
int TeamSize();

// How a step's work items are divided.
class WorkShares {
 public:
  // For `items` that take about `cycles` in all on one core.
  WorkShares(int64_t items, int64_t cycles, int team_size = TeamSize());

  // How many threads do the work.
  int workers() const { return workers_; }

  // Calls `work` on ranges that are not empty and cover each item once, and waits for them all.
  // Calls that run at the same time get different values of `worker`, below workers().
  using Work = absl::FunctionRef<void(int worker, int64_t begin, int64_t end)>;
  void Run(Work work) const {
    if (workers_ > 1) return RunInParallel(work);
    if (items_ > 0) work(0, 0, items_);
  }

 private:
  void RunInParallel(Work work) const;

  int64_t items_;
  int team_size_;
  int workers_ = 1;
  // How many items a worker takes at a time; 0 gives each one fixed, contiguous share.
  int64_t chunk_ = 0;
};

// Sets how many threads the libraries that this thread calls may use, until the end of the scope.
class ScopedTeamSize {
 public:
  explicit ScopedTeamSize(int threads);
  ScopedTeamSize(const ScopedTeamSize&) = delete;
  ScopedTeamSize& operator=(const ScopedTeamSize&) = delete;
  ~ScopedTeamSize();

 private:
  int previous_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_THREADS_H_
