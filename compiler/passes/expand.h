#ifndef KILN_COMPILER_PASSES_EXPAND_H_
#define KILN_COMPILER_PASSES_EXPAND_H_

#include "absl/status/status.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Replaces front-end ops, such as AddExt, by the basic ops that the op lists name.
absl::Status Fallback(Graph& graph, const PassContext& context);

// Replaces each composite that is not kept by primitives.
absl::Status Expand(Graph& graph, const PassContext& context);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_EXPAND_H_
