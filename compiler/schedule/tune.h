#ifndef KILN_COMPILER_SCHEDULE_TUNE_H_
#define KILN_COMPILER_SCHEDULE_TUNE_H_

#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

// Estimates a sequenced nest's work, and chooses its unrolling and prefetching.
void Tune(LoopNest& nest, const Machine& machine);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_TUNE_H_
