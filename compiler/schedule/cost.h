#ifndef KILN_COMPILER_SCHEDULE_COST_H_
#define KILN_COMPILER_SCHEDULE_COST_H_

#include <cstdint>

#include "compiler/ir/op.h"
#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

// Costs are in vector additions. They only have to rank choices.
int OpCost(Op op);
// Counts a memory access as a contiguous one.
int InstructionCost(const Instruction& instruction);

// A size's value, or a plausible one if it is symbolic.
int64_t Estimate(const Dim& size);

// Whether `size` is above `limit` or, being symbolic, could be.
inline bool MayExceed(const Dim& size, int64_t limit) {
  return !size.is_constant() || size.constant() > limit;
}

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_COST_H_
