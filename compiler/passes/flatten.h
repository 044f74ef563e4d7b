#ifndef KILN_COMPILER_PASSES_FLATTEN_H_
#define KILN_COMPILER_PASSES_FLATTEN_H_

#include "absl/status/status.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Flattens the body of each Fused or Custom node, and turns each Placeholder that is read into
// zeros. A Custom node without a body must name an installed op, and gets one that only calls it.
absl::Status Flatten(Graph& graph, const PassContext& context);

// Leaves only what a back end knows: expands composites, inlines nested kernels, turns Placeholders
// into zeros and drops annotations.
absl::Status FlattenBody(Graph& body);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_FLATTEN_H_
