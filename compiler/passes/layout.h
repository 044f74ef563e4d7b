#ifndef KILN_COMPILER_PASSES_LAYOUT_H_
#define KILN_COMPILER_PASSES_LAYOUT_H_

#include "compiler/passes/pass.h"

namespace kiln {

// On the CPU, keeps images channels-last from one convolution or pooling to the next, as the
// library wants them. The ops between follow suit, so data is transposed only on its way in and
// out.
absl::Status ChooseLayouts(Graph& graph, const PassContext& context);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_LAYOUT_H_
