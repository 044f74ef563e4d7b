#include "runtime/cpu/threads.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "runtime/cgroup.h"

// What GCC calls for `#pragma omp parallel`. Clang's pragma would call LLVM's runtime instead.
extern "C" void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags);

namespace kiln {
namespace {

// Waking a spinning team and waiting for it costs a few thousand cycles, more as it grows.
constexpr int64_t kMinParallelCycles = 14'000;
constexpr int64_t kMinParallelCyclesPerThread = 500;
constexpr int64_t kMinWorkerCycles = 5'000;
// A share this long has outgrown a core's cache, so nothing is lost when it moves between cores
// from launch to launch. Handing it out in chunks then hides a slow or interrupted core.
constexpr int64_t kMinDynamicShareCycles = 2'000'000;
constexpr int64_t kChunksPerWorker = 16;

}  // namespace

int TeamSize() {
  static const int64_t kLimit =
      std::getenv("OMP_NUM_THREADS") ? CgroupLimits().cpus : ReadCgroupLimits().cpus;
  return std::min<int64_t>(omp_get_max_threads(), kLimit);
}

WorkShares::WorkShares(int64_t items, int64_t cycles, int team_size)
    : items_(items), team_size_(team_size) {
  if (items < 2 || cycles < kMinParallelCycles + kMinParallelCyclesPerThread * team_size) return;
  workers_ = std::min<int64_t>({team_size, items, cycles / kMinWorkerCycles});
  if (cycles / workers_ >= kMinDynamicShareCycles) {
    chunk_ = std::max<int64_t>(items / (workers_ * kChunksPerWorker), 1);
  }
}

void WorkShares::RunInParallel(Work work) const {
  alignas(64) std::atomic<int64_t> next = 0;
  auto body = [&next, work, items = items_, chunk = chunk_, wanted = workers_] {
    // OpenMP may grant fewer threads than it is asked for.
    const int worker = omp_get_thread_num(), workers = std::min(wanted, omp_get_num_threads());
    if (worker >= workers) return;
    if (chunk == 0) {
      const auto start = [&](int64_t i) {
        return items / workers * i + std::min(i, items % workers);
      };
      return work(worker, start(worker), start(worker + 1));
    }
    for (int64_t begin; (begin = next.fetch_add(chunk, std::memory_order_relaxed)) < items;) {
      work(worker, begin, std::min(begin + chunk, items));
    }
  };
  // Always the whole team: libgomp ends the threads that a smaller one leaves out.
  GOMP_parallel([](void* data) { (*static_cast<decltype(body)*>(data))(); }, &body, team_size_, 0);
}

ScopedTeamSize::ScopedTeamSize(int threads) : previous_(omp_get_max_threads()) {
  omp_set_num_threads(threads);
}

ScopedTeamSize::~ScopedTeamSize() { omp_set_num_threads(previous_); }

}  // namespace kiln
