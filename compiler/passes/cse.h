#ifndef KILN_COMPILER_PASSES_CSE_H_
#define KILN_COMPILER_PASSES_CSE_H_

#include "absl/status/status.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Computes each repeated value once. Constants are compared by their bits, so 0.0 is not -0.0.
absl::Status EliminateCommonSubexpressions(Graph& graph, const PassContext& context);

// Drops the nodes that no output or update needs. Their constraints stay.
absl::Status EliminateDeadCode(Graph& graph, const PassContext& context);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_CSE_H_
