#include "compiler/reference/symbol_sizes.h"

#include <algorithm>
#include <optional>
#include <random>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

Dim Substitute(const Dim& dim, const SymbolSizes& sizes) {
  if (dim.is_constant()) return dim;
  return dim.Substitute([&](std::string_view symbol) {
    const auto size = sizes.find(symbol);
    return size == sizes.end() ? Dim::Symbol(symbol) : Dim(size->second);
  });
}

// The size that makes `dim` zero, if that is a linear function of one symbol.
std::optional<std::pair<std::string, int64_t>> Root(const Dim& dim) {
  std::string symbol;
  dim.ForEachSymbol([&](std::string_view name) { symbol = name; });
  const Dim offset = Substitute(dim, {{symbol, 0}});
  const std::optional<Dim> slope = (dim - offset).ExactQuotient(Dim::Symbol(symbol));
  if (!offset.is_constant() || !slope || !slope->is_constant()) return std::nullopt;
  const Dim root = FloorDiv(0 - offset, *slope);
  if (!root.is_constant()) return std::nullopt;
  return std::pair(symbol, std::max<int64_t>(root.constant(), 0));
}

// Adds the sizes that the equations force. Gives the first equation that cannot hold, or null.
const Graph::Constraint* Propagate(absl::Span<const Graph::Constraint> equations,
                                   SymbolSizes& sizes) {
  for (size_t known = -1; std::exchange(known, sizes.size()) != sizes.size();) {
    for (const Graph::Constraint& equation : equations) {
      const Dim gap = Substitute(equation.left, sizes) - Substitute(equation.right, sizes);
      if (gap == 0) continue;
      if (gap.is_constant() || !gap.is_valid()) return &equation;
      if (const auto root = Root(gap)) sizes.insert(*root);
    }
  }
  return nullptr;
}

absl::Status Unsatisfied(const Graph::Constraint& equation, const SymbolSizes& sizes) {
  return absl::InvalidArgumentError(absl::StrCat(
      "the sizes break ", equation.left, " == ", equation.right, ": ",
      Substitute(equation.left, sizes), " is not ", Substitute(equation.right, sizes)));
}

// Gives `symbol` the first size from `start` on that no equation rules out.
bool Choose(std::string_view symbol, int64_t start, absl::Span<const Graph::Constraint> equations,
            SymbolSizes& sizes) {
  // Beyond these, the candidates double, and then the sizes below `start` are tried.
  constexpr int kNearby = 256, kDoublings = 12;
  for (int attempt = 0; attempt < kNearby + kDoublings + start && !sizes.contains(symbol);
       ++attempt) {
    const int beyond = attempt - kNearby;
    SymbolSizes trial = sizes;
    trial[symbol] = beyond < 0            ? start + attempt
                    : beyond < kDoublings ? 2 * kNearby << beyond
                                          : start - 1 - (beyond - kDoublings);
    if (Propagate(equations, trial) == nullptr) sizes = std::move(trial);
  }
  return sizes.contains(symbol);
}

}  // namespace

absl::StatusOr<SymbolSizes> BindSymbols(const Graph& graph, absl::Span<const Tensor> inputs) {
  if (inputs.size() != graph.input_count) {
    return absl::InvalidArgumentError(
        absl::StrCat("got ", inputs.size(), " inputs, but the graph has ", graph.input_count));
  }
  SymbolSizes sizes;
  std::vector<Graph::Constraint> equations;
  for (NodeId id = 0; id < graph.input_count; ++id) {
    const TensorType &declared = graph[id].type.tensor, &given = inputs[id].type();
    const auto fits = [](const Dim& dim, const Dim& size) {
      return !dim.is_constant() || dim == size;
    };
    if (given.dtype != declared.dtype || !std::ranges::equal(declared.shape, given.shape, fits)) {
      return absl::InvalidArgumentError(
          absl::StrCat("input ", id, " \"", absl::Utf8SafeCEscape(graph[id].name), "\" is ",
                       given.ToString(), ", not ", declared.ToString()));
    }
    for (int axis = 0; axis < given.rank(); ++axis) {
      if (!declared.shape[axis].is_constant())
        equations.push_back({declared.shape[axis], given.shape[axis]});
    }
  }
  equations.insert(equations.end(), graph.constraints.begin(), graph.constraints.end());
  if (const Graph::Constraint* broken = Propagate(equations, sizes))
    return Unsatisfied(*broken, sizes);
  for (const auto& [left, right] : equations)
    ABSL_RETURN_IF_ERROR(Resolve({left, right}, sizes).status());
  return sizes;
}

absl::StatusOr<SymbolSizes> ChooseSymbolSizes(const Graph& graph, uint64_t seed,
                                              SymbolSizes given) {
  if (const Graph::Constraint* broken = Propagate(graph.constraints, given))
    return Unsatisfied(*broken, given);
  std::vector<std::string_view> symbols;
  for (NodeId id = 0; id < graph.input_count; ++id) {
    for (const Dim& dim : graph[id].shape())
      dim.ForEachSymbol([&](std::string_view name) { symbols.push_back(name); });
  }
  // An early choice can leave a later symbol none, so there are several rounds.
  constexpr int kRounds = 32;
  std::mt19937_64 random(seed);
  for (int round = 0; round < kRounds; ++round) {
    SymbolSizes sizes = given;
    const auto choose = [&](std::string_view symbol) {
      return Choose(symbol, round == kRounds - 1 ? 1 : 2 + random() % 18, graph.constraints, sizes);
    };
    if (std::ranges::all_of(symbols, choose)) return sizes;
  }
  return absl::InvalidArgumentError(
      "found no sizes that satisfy the graph's constraints; give some");
}

absl::StatusOr<std::vector<int64_t>> Resolve(absl::Span<const Dim> dims, const SymbolSizes& sizes) {
  std::vector<int64_t> values;
  for (const Dim& dim : dims) {
    const Dim value = Substitute(dim, sizes);
    if (!value.is_constant()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the size ", dim,
          value.is_valid() ? " does not follow from the inputs' shapes" : " overflows"));
    }
    values.push_back(value.constant());
  }
  return values;
}

}  // namespace kiln
