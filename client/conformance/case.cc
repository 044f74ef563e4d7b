#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/conformance/cases.h"
#include "compiler/ir/text.h"

namespace kiln::conformance {
namespace {

bool Agrees(double got, double want, double tolerance) {
  if (std::isnan(want)) return std::isnan(got);
  if (tolerance > 0) return std::abs(got - want) <= tolerance;
  return got == want && std::signbit(got) == std::signbit(want);
}

bool Uses(const Graph& graph, DType dtype) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return (node.type.is_tensor() && node.dtype() == dtype) ||
           (node.body && Uses(*node.body, dtype));
  });
}

}  // namespace

std::vector<int> Case::LengthsThatMatter() const {
  return absl::StrContains(text, "[N") ? lengths : std::vector{lengths[0]};
}

Graph Case::SymbolicGraph() const { return ParseGraph(text).value(); }

Graph Case::GraphAt(int length) const {
  return ParseGraph(absl::StrReplaceAll(text, {{"[N", absl::StrCat("[", length)}})).value();
}

std::vector<Tensor> Case::InputsAt(int length) const {
  const Graph graph = GraphAt(length);
  std::vector<Tensor> tensors;
  for (NodeId id = 0; id < graph.input_count; ++id) {
    const Pattern& pattern = inputs[id % inputs.size()];
    const Tensor& tensor = tensors.emplace_back(Tensor::Allocate(graph[id].type.tensor).value());
    for (int64_t i = 0; i < tensor.elements(); ++i) tensor.SetReal(i, pattern[i % pattern.size()]);
  }
  return tensors;
}

absl::StatusOr<double> Case::Judge(const absl::StatusOr<std::vector<Tensor>>& results) const {
  if (!errors.empty()) {
    for (const std::string& error : errors) {
      if (absl::StrContains(results.status().message(), error)) return 0.0;
    }
    return results.ok() ? absl::InternalError("the launch did not fail") : results.status();
  }
  if (!results.ok()) return results.status();
  if (results->size() != outputs.size()) return absl::InternalError("an output is missing");
  double worst = 0;
  for (int k = 0; k < outputs.size(); ++k) {
    for (int64_t i = 0; i < (*results)[k].elements(); ++i) {
      const double got = (*results)[k].GetReal(i);
      const double want = outputs[k][i % outputs[k].size()];
      if (!Agrees(got, want, tolerance)) {
        return absl::InternalError(
            absl::StrFormat("output %d[%d] is %.9g, not %.9g", k, i, got, want));
      }
      if (tolerance > 0) worst = std::fmax(worst, std::abs(got - want));
    }
  }
  return worst;
}

bool IsRefusalOfALackedType(const absl::Status& status, const Graph& graph, Target target) {
  if (!IsAscend(target) || !absl::IsUnimplemented(status)) return false;
  return std::ranges::any_of(std::array{DType::kFloat64, DType::kComplex64}, [&](DType lacked) {
    return Uses(graph, lacked) && absl::StrContains(status.message(), Name(lacked));
  });
}

}  // namespace kiln::conformance
