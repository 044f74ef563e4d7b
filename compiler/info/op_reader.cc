#include "compiler/info/op_reader.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/info/mindspore_op.h"
#include "compiler/info/op_call.h"
#include "compiler/ir/op_table.h"

namespace kiln::info {
namespace {

// Reshape and BroadcastTo. Where `shape` and the declared result disagree, the result is right.
absl::StatusOr<Value> ReadShapeOp(OpCall& call) {
  Shape shape = call.declared_shape();
  const std::vector<int64_t> option = call.Ints("shape");
  for (size_t i = 0; i < shape.size() && option.size() == shape.size(); ++i) {
    if (shape[i] == kUnknownDim) shape[i] = option[i];
  }
  return call.Add(*call.def, call.x, {{"shape", shape}});
}

absl::StatusOr<Value> ReadCast(OpCall& call) {
  return call.Add(Op::kCast, call.x, {{"dst_type", DTypeAttribute(call.result().dtype)}});
}

absl::StatusOr<Value> ReadIdentity(OpCall& call) { return call.x[0]; }

absl::StatusOr<Value> ReadArgExtremum(OpCall& call) {
  return call.Add(*call.def, call.x, {{"output_type", DTypeAttribute(call.result().dtype)}});
}

// Old Ascend kernels keep conditions in floats.
absl::StatusOr<Value> ReadSelect(OpCall& call) {
  return call.Add(Op::kSelect, {Cast(call.x[0], DType::kBool), call.x[1], call.x[2]});
}

template <Op kComparison>
absl::StatusOr<Value> ReadCompareAndSelect(OpCall& call) {
  const Value condition = call.b.Add(kComparison, {call.x[0], call.x[1]});
  return call.b.Add(Op::kSelect, {condition, call.x[2], call.x[3]});
}

// Whether a StridedSlice says just what a Slice would: no masks, and a range for each dimension.
bool IsPlainSlice(const OpCall& call) {
  const auto is_set = [&](std::string_view mask) { return call.Option(mask).integer() != 0; };
  if (std::ranges::any_of(kStridedSliceMasks, is_set)) return false;
  const Shape whole = call.x[0].shape();
  const std::vector<int64_t> begin = call.Ints("begin");
  const std::vector<int64_t> end = call.Ints("end");
  const std::vector<int64_t> step = call.Ints("strides");
  const Shape size = call.declared_shape();
  for (size_t length : {begin.size(), end.size(), step.size(), size.size()}) {
    if (length != whole.size()) return false;
  }
  for (size_t i = 0; i < whole.size(); ++i) {
    if (!whole[i].is_constant() || begin[i] < 0 || begin[i] >= whole[i].constant()) return false;
    const Dim stop = end[i] < 0 ? Max(end[i] + whole[i], -1) : Min(end[i], whole[i]);
    const Dim count = 0 - FloorDiv(begin[i] - stop, step[i]);
    if (count != size[i]) return false;
  }
  return true;
}

absl::StatusOr<Value> ReadStridedSlice(OpCall& call) {
  const Json& symbolic = call.Option("symbolic_begin");
  if (symbolic.is_null() && !IsPlainSlice(call)) return call.Add(*call.def, call.x);
  ABSL_ASSIGN_OR_RETURN(Shape begin, call.Dims(symbolic.is_null() ? "begin" : "symbolic_begin"));
  return call.Add(Op::kSlice, call.x,
                  {{"begin", std::move(begin)},
                   {"size", call.declared_shape()},
                   {"step", IntsAttribute(call.Ints("strides"))}});
}

struct Rule {
  absl::StatusOr<Value> (*read)(OpCall&);
  // How many tensors the op takes.
  Arity arity = 1;
  bool is_in_table = true;
};

const Rule* FindRule(std::string_view name) {
  static const auto* const kRules = new absl::flat_hash_map<std::string_view, Rule>{
      {"Argmax", {ReadArgExtremum}},
      {"Argmin", {ReadArgExtremum}},
      {"BatchMatMul", {ReadMatMul, {2, 3}}},
      {"BroadcastTo", {ReadShapeOp}},
      {"Cast", {ReadCast}},
      {"Conv2D", {ReadConv2D, {2, 3}}},
      {"EquivFormat", {ReadIdentity, 1, false}},
      {"LayoutTransform", {ReadTransData}},
      {"MatMul", {ReadMatMul, {2, 3}}},
      {"Reshape", {ReadShapeOp}},
      {"Select", {ReadSelect, 3}},
      {"SelectGT", {ReadCompareAndSelect<Op::kGreater>, 4, false}},
      {"SelectLT", {ReadCompareAndSelect<Op::kLess>, 4, false}},
      {"StridedSlice", {ReadStridedSlice}},
      {"TransData", {ReadTransData}},
  };
  const auto found = kRules->find(name);
  return found == kRules->end() ? nullptr : &found->second;
}

// The option that an operand stands for, if the op has more operands than tensors.
const AttributeDef* OptionAt(const OpCall& call, int position, int tensors) {
  if (call.def == nullptr) return nullptr;
  const int count = static_cast<int>(call.op.operands.size());
  if (tensors != Arity::kAny) {
    const bool has_surplus = count - static_cast<int>(call.option_operands.size()) > tensors;
    return has_surplus ? call.def->AttributeAtOperand(position) : nullptr;
  }
  const AttributeDef* option = call.def->AttributeAtOperand(1);
  const bool is_last_constant = position == count - 1 && call.op.operands.back().value != nullptr;
  return option && is_last_constant && call.op.Attribute(option->name).is_null() ? option : nullptr;
}

absl::Status ReadOperands(OpCall& call, Arity arity, OperandReader read_operand) {
  // An operand past the least number may be an option too, as MatMul's third is in recent dumps.
  const bool has_options = call.op.operands.size() > arity.max;
  const int tensors = has_options ? arity.min : arity.max;
  for (int i = 0; i < call.op.operands.size(); ++i) {
    const TensorDesc& operand = call.op.operands[i];
    if (const AttributeDef* option = OptionAt(call, i, tensors)) {
      call.option_operands.emplace_back(option->name, &operand);
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(const Value value, read_operand(operand));
    call.x.push_back(value);
    call.descs.push_back(&operand);
  }
  if (call.x.size() < arity.min || call.x.size() > arity.max) {
    return absl::InvalidArgumentError(absl::StrCat("it takes ", arity.min,
                                                   arity.min == arity.max ? "" : " or more",
                                                   " operands, not ", call.x.size()));
  }
  return call.b.status();
}

// MindSpore may leave a number in the type that Python gave it.
void RetypeConstants(OpCall& call) {
  const size_t first = call.op.name == "Select" ? 1 : 0;
  const auto is_variable = [](const TensorDesc* desc) { return desc->value == nullptr; };
  const auto variable = std::find_if(call.descs.begin() + first, call.descs.end(), is_variable);
  if (variable == call.descs.end() || !IsFloat((*variable)->dtype)) return;
  for (size_t i = first; i < call.x.size(); ++i) {
    if (!is_variable(call.descs[i])) call.x[i] = Cast(call.x[i], (*variable)->dtype);
  }
}

bool IsComputation(const OpDef& def) {
  return def.fusion != FusionClass::kStructure && def.fusion != FusionClass::kKernel &&
         def.op != Op::kInput && def.op != Op::kConstant && def.writes == nullptr;
}

}  // namespace

absl::StatusOr<Value> ReadOp(const OpDesc& op, OperandReader read_operand, Symbols& symbols,
                             Builder& builder) {
  const Rule* rule = FindRule(op.name);
  OpCall call{.op = op, .def = FindOp(op.name), .symbols = symbols, .b = builder};
  if (call.def == nullptr && (rule == nullptr || rule->is_in_table))
    return LookUpOp(op.name).status();
  if (rule == nullptr && !IsComputation(*call.def)) {
    return absl::UnimplementedError("this op is not supported inside a kernel");
  }
  ABSL_RETURN_IF_ERROR(ReadOperands(call, rule ? rule->arity : call.def->arity, read_operand));
  if (call.x.size() > 1 && (!call.def || call.def->fusion == FusionClass::kElementwise)) {
    if (call.def != nullptr && IsElementwise(call.def->op)) RetypeConstants(call);
    ABSL_RETURN_IF_ERROR(AlignWithFractal(call));
  }
  ABSL_ASSIGN_OR_RETURN(const Value result, rule ? rule->read(call) : call.Add(*call.def, call.x));
  const bool is_comparison = call.def != nullptr && IsComparison(call.def->op);
  return is_comparison ? Cast(result, call.result().dtype) : result;
}

}  // namespace kiln::info
