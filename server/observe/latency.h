#ifndef KILN_SERVER_OBSERVE_LATENCY_H_
#define KILN_SERVER_OBSERVE_LATENCY_H_

#include <cstdint>

#include "absl/time/time.h"
#include "prometheus/histogram.h"

namespace kiln {

// A histogram of seconds. Thread-safe.
class Latency : public prometheus::Histogram {
 public:
  Latency()
      : Histogram({0.00001, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                   0.05,    0.1,     0.25,   0.5,     1,      2.5,   5,      10,    30,   60}) {}

  void Add(absl::Duration time) { Observe(absl::ToDoubleSeconds(time)); }

  int64_t count() const { return Collect().histogram.sample_count; }
  double seconds() const { return Collect().histogram.sample_sum; }
};

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_LATENCY_H_
