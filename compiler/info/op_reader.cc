#include "compiler/info/op_reader.h"

#include <algorithm>
#include <bit>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/info/op_call.h"
#include "compiler/info/op_rules.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/op_table.h"

namespace kiln::info {
namespace {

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

bool CanHold(DType dtype, const Json& number) {
  if (!IsInteger(dtype) || !number.is_integer()) return IsFloat(dtype);
  const int64_t value = number.integer();
  const int bits = 8 * ByteSize(dtype) - IsSigned(dtype);
  return (value >= 0 || IsSigned(dtype)) &&
         std::bit_width<uint64_t>(value < 0 ? ~value : value) <= bits;
}

// MindSpore may leave a number in the type that Python gave it.
void RetypeConstants(OpCall& call) {
  const size_t first = call.op.name == "Select" ? 1 : 0;
  const auto is_variable = [](const TensorDesc* desc) { return desc->value == nullptr; };
  const auto variable = std::find_if(call.descs.begin() + first, call.descs.end(), is_variable);
  if (variable == call.descs.end()) return;
  const DType dtype = (*variable)->dtype;
  for (size_t i = first; i < call.x.size(); ++i) {
    const Json* number = call.descs[i]->value;
    if (number != nullptr && CanHold(dtype, *number)) call.x[i] = Cast(call.x[i], dtype);
  }
}

bool IsComputation(const OpDef& def) {
  return def.fusion != FusionClass::kStructure && def.fusion != FusionClass::kKernel &&
         def.op != Op::kInput && def.op != Op::kConstant;
}

// Basic ops of MindSpore's that the op table lacks.
constexpr std::string_view kUnsupported[] = {"PagedAttention", "PagedAttentionMask",
                                             "ReshapeAndCache", "StandardNormal"};

// The op alone, as a functional graph of its operands.
absl::StatusOr<Graph> Isolate(const OpCall& call) {
  Builder b;
  OpCall alone{.op = call.op,
               .def = call.def,
               .symbols = call.symbols,
               .b = b,
               .option_operands = call.option_operands};
  for (const Value x : call.x) alone.x.push_back(b.Input("", x.node().type.tensor));
  ABSL_ASSIGN_OR_RETURN(const Value result, alone.Add(*call.def, alone.x));
  b.Output(result);
  ABSL_ASSIGN_OR_RETURN(const Graph graph, std::move(b).Finish());
  return Functionalize(graph);
}

// A kernel's body has no order of its own, so an op's writes are set apart from its arithmetic.
absl::StatusOr<OpEffects> ReadWriter(const OpCall& call) {
  ABSL_ASSIGN_OR_RETURN(const Graph graph, Isolate(call));
  for (const auto& [left, right] : graph.constraints) call.b.RequireEqual(left, right);
  std::vector<Value> values(call.x.begin(), call.x.end());
  for (NodeId id = graph.input_count; id < graph.size(); ++id) {
    std::vector<Value> operands;
    for (const NodeId operand : graph[id].operands) operands.push_back(values[operand]);
    values.push_back(call.b.Copy(graph[id], operands));
  }
  OpEffects effects;
  for (const Graph::Output& output : graph.outputs) effects.results.push_back(values[output.value]);
  for (const auto& [input, value] : graph.updates) {
    effects.writes.push_back({call.descs[input], values[value]});
  }
  return effects;
}

OpEffects Yield(Value result) {
  if (result.node().type.is_tensor()) return {.results = {result}};
  OpEffects effects;
  const int64_t count = std::ssize(*result.node().type.elements);
  for (int64_t i = 0; i < count; ++i) effects.results.push_back(Element(result, i));
  return effects;
}

}  // namespace

absl::StatusOr<OpEffects> ReadOp(const OpDesc& op, OperandReader read_operand, Symbols& symbols,
                                 Builder& builder) {
  const Rule* rule = FindRule(op.name);
  OpCall call{.op = op, .def = FindOp(op.name), .symbols = symbols, .b = builder};
  if (call.def == nullptr && (rule == nullptr || rule->is_in_table)) {
    if (std::ranges::count(kUnsupported, op.name) == 0) return LookUpOp(op.name).status();
    return absl::UnimplementedError("this op is not supported");
  }
  if (rule == nullptr && !IsComputation(*call.def)) {
    return absl::UnimplementedError("this op is not supported inside a kernel");
  }
  ABSL_RETURN_IF_ERROR(ReadOperands(call, rule ? rule->arity : call.def->arity, read_operand));
  if (call.def != nullptr && call.def->writes != nullptr) return ReadWriter(call);
  if (call.x.size() > 1 && (!call.def || call.def->fusion == FusionClass::kElementwise)) {
    if (call.def != nullptr && IsElementwise(call.def->op)) RetypeConstants(call);
    ABSL_RETURN_IF_ERROR(AlignWithFractal(call));
  }
  ABSL_ASSIGN_OR_RETURN(const Value result, rule ? rule->read(call) : call.Add(*call.def, call.x));
  const bool is_comparison = call.def != nullptr && IsComparison(call.def->op);
  return Yield(is_comparison ? Cast(result, call.result().dtype) : result);
}

}  // namespace kiln::info
