#ifndef KILN_SERVER_OBSERVE_HISTORY_H_
#define KILN_SERVER_OBSERVE_HISTORY_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "server/observe/request.h"

namespace kiln {

// The work of the recent past, summed over equal steps of time. Not thread-safe.
class History {
 public:
  static constexpr int kSteps = 60;

  struct Step {
    // Steps since 1970.
    int64_t number = 0;
    int64_t hits = 0, misses = 0, joins = 0;
    absl::Duration saved;
  };

  explicit History(absl::Duration span) : step_seconds_(absl::ToInt64Seconds(span) / kSteps) {}

  int64_t step_seconds() const { return step_seconds_; }

  void Add(absl::Time time, const Work& work) {
    const int64_t number = NumberAt(time);
    Step& step = steps_[number % kSteps];
    if (step.number != number) step = {number};
    step.hits += work.hits;
    step.misses += work.misses;
    step.joins += work.joins;
    step.saved += work.saved;
  }

  // All steps, oldest first. The last one includes `now`.
  std::vector<Step> Until(absl::Time now) const {
    std::vector<Step> steps;
    for (int64_t number = NumberAt(now) - kSteps + 1; steps.size() < kSteps; ++number) {
      const Step& step = steps_[number % kSteps];
      steps.push_back(step.number == number ? step : Step{number});
    }
    return steps;
  }

 private:
  int64_t NumberAt(absl::Time time) const { return absl::ToUnixSeconds(time) / step_seconds_; }

  int64_t step_seconds_;
  std::array<Step, kSteps> steps_;
};

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_HISTORY_H_
