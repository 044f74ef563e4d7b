#ifndef KILN_COMPILER_PASSES_SIMPLIFY_H_
#define KILN_COMPILER_PASSES_SIMPLIFY_H_

#include "absl/status/status.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Applies the algebraic rules that hold for every value: none changes a NaN, an infinity or the
// sign of a zero, or drops a rounding.
absl::Status Simplify(Graph& graph, const PassContext& context);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_SIMPLIFY_H_
