#include "compiler/passes/fold.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "compiler/passes/cost.h"
#include "compiler/passes/select.h"
#include "compiler/reference/evaluate.h"

namespace kiln {
namespace {

// A result with more elements than any operand, such as a broadcast, is cheaper left as it is.
bool IsFoldable(const Graph& graph, const Node& node) {
  if (node.op == Op::kDimValue) return node.attributes.Dims("value")[0].is_constant();
  if (node.op < Op::kCast || node.op > Op::kReduceMin) return false;
  int64_t most_elements = 0;
  for (NodeId operand : node.operands) {
    const Node& source = graph[operand];
    if (source.op != Op::kConstant || source.literal->byte_size() > kSmallConstantBytes)
      return false;
    most_elements = std::max(most_elements, source.literal->elements());
  }
  const TensorType& type = node.type.tensor;
  return type.is_static() && EstimateElements(type) <= most_elements &&
         EstimateBytes(type) <= kSmallConstantBytes;
}

// Computes in float32 where `widen` is set. Nothing if the op fails, as a Gather out of range does:
// that is the launch's error to report.
std::optional<Tensor> Compute(const Graph& graph, const Node& node, bool widen) {
  Builder b;
  std::vector<Value> operands;
  for (NodeId operand : node.operands) {
    const Value constant = b.Constant(*graph[operand].literal);
    operands.push_back(widen && IsHalf(constant.dtype()) ? Cast(constant, DType::kFloat32)
                                                         : constant);
  }
  b.Output(b.Copy(node, operands));
  const absl::StatusOr<Graph> op = std::move(b).Finish();
  if (!op.ok()) return std::nullopt;
  absl::StatusOr<Reference> result = Evaluate(*op, {});
  if (!result.ok()) return std::nullopt;
  return result->outputs[0].value;
}

std::optional<Tensor> NarrowExactly(const Tensor& wide, const TensorType& type) {
  absl::StatusOr<Tensor> narrow = Tensor::Allocate(type);
  if (!narrow.ok()) return std::nullopt;
  for (int64_t i = 0; i < wide.elements(); ++i) {
    const double value = wide.GetReal(i);
    narrow->SetReal(i, value);
    if (narrow->GetReal(i) != value && !std::isnan(value)) return std::nullopt;
  }
  return *std::move(narrow);
}

std::optional<Tensor> Fold(const Graph& graph, const Node& node) {
  if (!IsHalf(node.dtype()) || node.op == Op::kCast) return Compute(graph, node, /*widen=*/false);
  // A kernel keeps a half-precision intermediate unrounded, which a constant of its type cannot.
  const std::optional<Tensor> wide = Compute(graph, node, /*widen=*/true);
  return wide ? NarrowExactly(*wide, node.type.tensor) : std::nullopt;
}

}  // namespace

absl::Status FoldConstants(Graph& graph, const PassContext& context) {
  for (Node& node : graph.nodes) {
    if (!IsFoldable(graph, node) || !WhyKept(node, context.target).empty()) continue;
    std::optional<Tensor> result = Fold(graph, node);
    if (!result) continue;
    node.op = Op::kConstant;
    node.def = &Definition(Op::kConstant);
    node.operands.clear();
    node.attributes = {};
    node.literal = std::make_shared<const Tensor>(*std::move(result));
  }
  return absl::OkStatus();
}

}  // namespace kiln
