#include "compiler/passes/cost.h"

#include "absl/algorithm/container.h"

namespace kiln {
namespace {

constexpr double kTypicalSize = 128;
// GE registers no op type with more.
constexpr int kGeInputs = 7;
constexpr int kGeOutputs = 5;

}  // namespace

double EstimateElements(const TensorType& type) {
  double elements = 1;
  for (const Dim& dim : type.shape) elements *= dim.is_constant() ? dim.constant() : kTypicalSize;
  return elements;
}

double EstimateBytes(const TensorType& type) {
  return EstimateElements(type) * ByteSize(type.dtype);
}

double BytesMoved(const Graph& body) {
  double bytes = 0;
  for (NodeId id = 0; id < body.input_count; ++id) bytes += EstimateBytes(body[id]);
  for (const Graph::Output& output : body.outputs) bytes += EstimateBytes(body[output.value]);
  for (const Graph::Update& update : body.updates) bytes += EstimateBytes(body[update.value]);
  return bytes;
}

double BytesMovedUnfused(const Graph& body) {
  double bytes = 0;
  for (const Node& node : body.nodes) {
    if (!IsCountedOp(node) || IsView(node.op)) continue;
    bytes += EstimateBytes(node);
    for (NodeId operand : node.operands) {
      if (body[operand].op != Op::kConstant) bytes += EstimateBytes(body[operand]);
    }
  }
  return bytes;
}

KernelSize KernelSize::Of(const Graph& body) {
  return {.ops = static_cast<int>(absl::c_count_if(body.nodes, IsCountedOp)),
          .inputs = body.input_count,
          .outputs = static_cast<int>(body.outputs.size() + body.updates.size())};
}

KernelSize KernelSize::Limit(const Flags& flags) {
  return {.ops = flags.composite_op_limit_size,
          .inputs = flags.enable_ge_limits ? kGeInputs : kUnlimited,
          .outputs = flags.enable_ge_limits ? kGeOutputs : kUnlimited};
}

}  // namespace kiln
