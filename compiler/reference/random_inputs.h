#ifndef KILN_COMPILER_REFERENCE_RANDOM_INPUTS_H_
#define KILN_COMPILER_REFERENCE_RANDOM_INPUTS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/reference/symbol_sizes.h"
#include "tensor/tensor.h"

namespace kiln {

// One tensor for each input, the same for the same seed on any machine. The values keep the graph
// meaningful: indices are in range, what feeds a root, a logarithm or a divisor is positive, and
// long float16 sums stay finite. Symbols that `sizes` leaves out get small sizes that satisfy the
// graph's constraints.
absl::StatusOr<std::vector<Tensor>> RandomInputs(const Graph& graph, uint64_t seed,
                                                 SymbolSizes sizes = {});

}  // namespace kiln

#endif  // KILN_COMPILER_REFERENCE_RANDOM_INPUTS_H_
