#ifndef KILN_COMPILER_IR_VERIFIER_H_
#define KILN_COMPILER_IR_VERIFIER_H_

#include "absl/status/status.h"
#include "compiler/ir/graph.h"

namespace kiln {

// Checks that the graph, with its kernel bodies, is one that Builder could have made: for graphs
// that were edited in place. The error names the first node at fault.
absl::Status Verify(const Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_VERIFIER_H_
