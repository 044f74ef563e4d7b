#ifndef KILN_COMPILER_SCHEDULE_TUNE_H_
#define KILN_COMPILER_SCHEDULE_TUNE_H_

#include <span>

#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

// Estimates the work of a kernel's sequenced nests, and chooses their unrolling, prefetching and
// streaming.
void Tune(std::span<Step> steps, const Machine& machine);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_TUNE_H_
