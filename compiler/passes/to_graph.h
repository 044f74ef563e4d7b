#ifndef KILN_COMPILER_PASSES_TO_GRAPH_H_
#define KILN_COMPILER_PASSES_TO_GRAPH_H_

#include "absl/status/statusor.h"
#include "compiler/passes/launch_list.h"

namespace kiln {

// The graph that a list stands for, with its nodes in the order of the launches. A plain op is
// itself. Any other launch is a Fused node with its body or, once kernels are assigned, a Custom
// node as compiler/plan.h describes.
absl::StatusOr<Graph> ToGraph(const LaunchList& list);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_TO_GRAPH_H_
