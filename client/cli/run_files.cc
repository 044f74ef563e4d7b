#include "client/cli/run_files.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/npy.h"

namespace kiln {
namespace {

absl::Status BadOption(std::string_view flag, std::string_view value, std::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat(flag, "=", value, ": ", problem));
}

std::string ListInputs(const Model& model) {
  constexpr int kMostShown = 20;
  std::vector<std::string_view> names;
  for (int i = 0; i < std::min(model.user_input_count(), kMostShown); ++i) {
    names.push_back(model.graph[i].name);
  }
  if (model.user_input_count() > kMostShown) names.push_back("...");
  return absl::StrCat("(", absl::StrJoin(names, ", "), ")");
}

// Both a name and a path may hold '=', so the longest name that fits wins. -1 if none does.
int InputNamedBy(std::string_view option, const Model& model) {
  int best = -1;
  for (int i = 0; i < model.user_input_count(); ++i) {
    const std::string& name = model.graph[i].name;
    if (!option.starts_with(name) || !option.substr(name.size()).starts_with('=')) continue;
    if (best < 0 || name.size() > model.graph[best].name.size()) best = i;
  }
  return best;
}

// Kernel info declares a scalar as [] in one place and as [1] in another, so either is taken.
Tensor AsDeclared(const Tensor& tensor, const Shape& declared) {
  const auto is_scalar = [](const Shape& shape) { return shape.empty() || shape == Shape{1}; };
  if (!is_scalar(declared) || !is_scalar(tensor.type().shape)) return tensor;
  return {{tensor.dtype(), declared}, {std::make_shared<Tensor>(tensor), tensor.data()}};
}

std::set<std::string> SymbolsOf(const Graph& graph) {
  std::set<std::string> symbols;
  for (int i = 0; i < graph.input_count; ++i) {
    for (const Dim& dim : graph[i].shape()) {
      dim.ForEachSymbol([&](std::string_view name) { symbols.emplace(name); });
    }
  }
  return symbols;
}

std::string SafeStem(std::string_view name) {
  constexpr size_t kMaxBytes = 240;
  std::string stem(name.empty() ? "output" : name.substr(0, kMaxBytes));
  std::ranges::replace_if(stem, [](char c) { return c == '/' || absl::ascii_iscntrl(c); }, '_');
  return stem;
}

std::vector<std::string> DistinctStems(std::span<const NamedTensor> tensors) {
  std::vector<std::string> stems(tensors.size());
  std::set<std::string> taken;
  // Names that need no change come first, so that no changed name can take theirs.
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string& name = tensors[i].name;
    if (SafeStem(name) == name && taken.insert(name).second) stems[i] = name;
  }
  std::map<std::string, int> copies;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!stems[i].empty()) continue;
    const std::string safe = stems[i] = SafeStem(tensors[i].name);
    while (!taken.insert(stems[i]).second) stems[i] = absl::StrCat(safe, "_", ++copies[safe] + 1);
  }
  return stems;
}

}  // namespace

absl::StatusOr<std::map<int, Tensor>> ReadInputs(const Model& model,
                                                 std::span<const std::string> options) {
  std::map<int, Tensor> given;
  for (const std::string& option : options) {
    const int input = InputNamedBy(option, model);
    if (input < 0) {
      return BadOption("--input", option,
                       "expected NAME=FILE.npy for one of the inputs " + ListInputs(model));
    }
    if (given.contains(input)) return BadOption("--input", option, "that input is given twice");
    const Node& node = model.graph[input];
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, ReadNpy(option.substr(node.name.size() + 1)));
    given[input] = AsDeclared(tensor, node.shape());
  }
  return given;
}

absl::StatusOr<SymbolSizes> ReadSymbolSizes(const Model& model,
                                            std::span<const std::string> options,
                                            const std::map<int, Tensor>& given) {
  // Inputs that contradict the graph or each other are left for the executor to explain.
  SymbolSizes sizes;
  for (const auto& [input, tensor] : given) {
    const Shape &declared = model.graph[input].shape(), &actual = tensor.type().shape;
    for (size_t axis = 0; axis < std::min(declared.size(), actual.size()); ++axis) {
      if (const auto symbol = declared[axis].AsSymbol())
        sizes.emplace(*symbol, actual[axis].constant());
    }
  }
  const std::set<std::string> symbols = SymbolsOf(model.graph);
  for (const std::string& option : options) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(option, absl::MaxSplits('=', 1));
    int64_t size;
    if (!symbols.contains(parts.first) || !absl::SimpleAtoi(parts.second, &size) || size < 0) {
      return BadOption(
          "--dim", option,
          absl::StrCat("expected SYMBOL=N, with N at least 0, for one of the symbols (",
                       absl::StrJoin(symbols, ", "), ")"));
    }
    if (const int64_t known = sizes.emplace(parts.first, size).first->second; known != size) {
      return BadOption("--dim", option, absl::StrCat(parts.first, " is already ", known));
    }
  }
  return sizes;
}

absl::StatusOr<std::vector<std::filesystem::path>> WriteTensors(
    const std::filesystem::path& folder, std::span<const NamedTensor> tensors) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + folder.string());
  const std::vector<std::string> stems = DistinctStems(tensors);
  std::vector<std::filesystem::path> paths;
  for (size_t i = 0; i < tensors.size(); ++i) {
    paths.push_back(folder / (stems[i] + ".npy"));
    ABSL_RETURN_IF_ERROR(WriteNpy(paths.back(), tensors[i].tensor));
  }
  return paths;
}

}  // namespace kiln
