#ifndef KILN_COMPILER_PASSES_PIN_SYMBOLS_H_
#define KILN_COMPILER_PASSES_PIN_SYMBOLS_H_

#include "absl/status/status.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Substitutes each symbol that a constraint equates with something else, so that sizes which are
// equal at every launch are also spelled alike. The graph then states those constraints through the
// types of its inputs.
absl::Status PinSymbols(Graph& graph, const PassContext& context);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_PIN_SYMBOLS_H_
