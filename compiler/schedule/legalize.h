#ifndef KILN_COMPILER_SCHEDULE_LEGALIZE_H_
#define KILN_COMPILER_SCHEDULE_LEGALIZE_H_

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

// Rewrites a kernel body so that loop nests and library calls can express it directly:
//  - half types are only moved and cast, and all arithmetic on them is in float32;
//  - complex numbers are only moved, taken apart and put together;
//  - library calls are in float32, or on a chip in a half type, and have something to add up;
//  - on a chip, indices are int32 or int64;
//  - reductions have more than one element to fold.
absl::StatusOr<Graph> Legalize(const Graph& body, const Machine& machine);

// The value of a reduction over nothing.
Tensor ReductionIdentity(Op reduction, DType dtype);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_LEGALIZE_H_
