#include "compiler/info/mindspore_op.h"

#include <string>

#include "compiler/info/type_id.h"

namespace kiln::info {
namespace {

void AddOperand(std::string_view name, Attribute value, MindSporeOp& op) {
  op.option_names.push_back(name);
  op.option_operands.push_back(std::move(value));
}

void MoveToOperand(std::string_view name, MindSporeOp& op) {
  AddOperand(name, *op.attributes.Find(name), op);
  op.attributes.Erase(name);
}

void ToStridedSlice(const Graph& graph, const Node& node, MindSporeOp& op) {
  const std::vector<Dim>& begin = node.attributes.Dims("begin");
  const std::vector<Dim>& step = node.attributes.Dims("step");
  const Shape& whole = graph[node.operands[0]].shape();
  std::vector<Dim> end;
  bool is_exact = true;
  for (size_t i = 0; i < begin.size(); ++i) {
    const Dim past = begin[i] + (node.shape()[i] - 1) * step[i] + (step[i].constant() > 0 ? 1 : -1);
    // An end of -1 would mean the last element, not the place before the first.
    end.push_back(past == -1 ? -1 - whole[i] : past);
    is_exact &= begin[i].is_constant() && end[i].is_constant() && whole[i].is_constant() &&
                node.shape()[i] != 0;
  }
  op.name = "StridedSlice";
  for (std::string_view name : {"begin", "size", "step"}) op.attributes.Erase(name);
  for (std::string_view mask : kStridedSliceMasks) op.attributes.Set(mask, int64_t{0});
  if (!is_exact) op.attributes.Set("symbolic_begin", begin);
  AddOperand("begin", begin, op);
  AddOperand("end", end, op);
  AddOperand("strides", step, op);
}

void ToConv2D(const Graph& graph, const Node& node, MindSporeOp& op) {
  for (std::string_view name : {"stride", "dilation"}) {
    Shape steps = node.attributes.Dims(name);
    steps.insert(steps.begin(), 2, 1);
    op.attributes.Set(name, steps);
  }
  const Shape& filter = graph[node.operands[1]].shape();
  op.attributes.Set("kernel_size", Shape(filter.begin() + 2, filter.end()));
  op.attributes.Set("groups", node.attributes.Int("group"));
  op.attributes.Set("format", std::string("NCHW"));
  op.attributes.Set("pad_mode", std::string("pad"));
}

}  // namespace

MindSporeOp ToMindSporeOp(const Graph& graph, const Node& node) {
  MindSporeOp op{.name = node.op_name(), .attributes = node.attributes};
  if (IsReduction(node.op)) MoveToOperand("axis", op);
  switch (node.op) {
    case Op::kDiv:
      if (!IsInteger(node.dtype())) op.name = "RealDiv";
      break;
    case Op::kCast:
      AddOperand("dst_type", TypeId(node.dtype()), op);
      break;
    case Op::kReshape:
    case Op::kBroadcastTo:
      MoveToOperand("shape", op);
      break;
    case Op::kTranspose:
      MoveToOperand("perm", op);
      break;
    case Op::kGather:
      MoveToOperand("axis", op);
      break;
    case Op::kSlice:
      ToStridedSlice(graph, node, op);
      break;
    case Op::kConcat:
      op.attributes.Set("dyn_input_sizes", Shape{static_cast<int64_t>(node.operands.size())});
      break;
    case Op::kMatMul:
      if (node.shape().size() > 2) op.name = "BatchMatMul";
      op.attributes.Set("dst_type", DTypeAttribute(node.dtype()));
      break;
    case Op::kConv2D:
      ToConv2D(graph, node, op);
      break;
    default:
      break;
  }
  return op;
}

}  // namespace kiln::info
