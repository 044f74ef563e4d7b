#ifndef KILN_COMPILER_IR_FUNCTIONALIZE_H_
#define KILN_COMPILER_IR_FUNCTIONALIZE_H_

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"

namespace kiln {

// Turns tuples and side effects into plain data flow and `updates`, by following the nodes' order.
// Inputs and outputs keep their positions and names, and nodes their names, scopes and origins.
//
// Composites that write are expanded; the others stay whole. A kernel whose body updates an input
// gets a pure body, with one more output for each update, after its own.
//
// Fails if a write's target is anything but an input, or a Load, Depend, Assign or Reshape of one.
absl::StatusOr<Graph> Functionalize(const Graph& graph);

// True if Functionalize has nothing to do.
bool IsFunctional(const Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_FUNCTIONALIZE_H_
