#ifndef KILN_COMPILER_REFERENCE_SYMBOL_SIZES_H_
#define KILN_COMPILER_REFERENCE_SYMBOL_SIZES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "tensor/tensor.h"

namespace kiln {

using SymbolSizes = absl::flat_hash_map<std::string, int64_t>;

// The sizes that give the graph's inputs these types and satisfy its constraints.
absl::StatusOr<SymbolSizes> BindSymbols(const Graph& graph, absl::Span<const Tensor> inputs);

// Adds small sizes for the inputs' other symbols, such that the constraints hold.
absl::StatusOr<SymbolSizes> ChooseSymbolSizes(const Graph& graph, uint64_t seed, SymbolSizes given);

// Fails if a symbol has no size.
absl::StatusOr<std::vector<int64_t>> Resolve(absl::Span<const Dim> dims, const SymbolSizes& sizes);

}  // namespace kiln

#endif  // KILN_COMPILER_REFERENCE_SYMBOL_SIZES_H_
