#ifndef KILN_COMPILER_PASSES_FOLD_H_
#define KILN_COMPILER_PASSES_FOLD_H_

#include <cstdint>

#include "absl/status/status.h"
#include "compiler/passes/pass.h"

namespace kiln {

// No larger constant is folded, or repeated in several kernels.
inline constexpr int64_t kSmallConstantBytes = 256;

// Replaces each op on small constants by its result, as the reference evaluator computes it.
absl::Status FoldConstants(Graph& graph, const PassContext& context);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_FOLD_H_
