#ifndef KILN_BENCH_LOAD_SCENARIOS_H_
#define KILN_BENCH_LOAD_SCENARIOS_H_

#include <vector>

#include "absl/time/time.h"
#include "bench/load/fixtures.h"
#include "bench/service/measure.h"

// Each scenario starts its own servers. A wrong answer from one is a CHECK failure.
namespace kiln::bench {

// `ranks` connect at once and fetch one cold model of 200 kernels; against one rank that does so
// alone. The figures are medians over the rounds.
Row ColdStart(Setup setup, int ranks, int rounds);

// One-kernel hits a second, against empty RPCs, with many calls in flight.
Row HitRate();

// The latency of one-kernel hits, idle and while every worker compiles.
Row HitsWhileCompiling(bool idle_workers);

struct SoakResult {
  std::vector<Row> samples;
  // Whether the last third of the run needed no more of anything than the middle third.
  bool levels_off = false;
};

// A light, endless mix of work on a server whose caches are small enough to overflow early.
SoakResult Soak(absl::Duration duration);

}  // namespace kiln::bench

#endif  // KILN_BENCH_LOAD_SCENARIOS_H_
