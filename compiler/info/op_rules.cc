#include "compiler/info/op_rules.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "compiler/info/literal.h"
#include "compiler/info/mindspore_op.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::info {
namespace {

// An op whose `shape` is its result's. Where that is no constant, or disagrees with the declared
// result, the result is right.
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

// A number that is an operand in the op table may be an attribute in a dump. False if it is absent.
absl::StatusOr<bool> AppendNumber(OpCall& call, std::string_view name) {
  const Json& number = call.Option(name);
  if (number.is_null()) return false;
  TensorDesc desc{.dtype = number.is_integer() ? DType::kInt64 : DType::kFloat64, .value = &number};
  if (number.is_bool()) desc.dtype = DType::kBool;
  ABSL_ASSIGN_OR_RETURN(Tensor literal, ReadLiteral(desc));
  call.x.push_back(call.b.Constant(std::move(literal)));
  return true;
}

absl::StatusOr<Value> ReadWithAlpha(OpCall& call) {
  if (call.x.size() == 2) ABSL_RETURN_IF_ERROR(AppendNumber(call, "alpha").status());
  return call.Add(*call.def, call.x);
}

absl::StatusOr<Value> ReadClampScalar(OpCall& call) {
  if (call.x.size() > 1) return call.Add(*call.def, call.x);
  ABSL_ASSIGN_OR_RETURN(const bool has_min, AppendNumber(call, "min"));
  ABSL_ASSIGN_OR_RETURN(const bool has_max, AppendNumber(call, "max"));
  return call.Add(*call.def, call.x, {{"has_min", has_min}, {"has_max", has_max}});
}

// MindSpore adds and multiplies masks as NumPy does.
template <Op kOnBools>
absl::StatusOr<Value> ReadArithmetic(OpCall& call) {
  return call.Add(call.x[0].dtype() == DType::kBool ? kOnBools : call.def->op, call.x);
}

// The quotient of two integers may be declared as a float.
absl::StatusOr<Value> ReadDiv(OpCall& call) {
  for (Value& x : call.x) {
    if (IsInteger(x.dtype()) && IsFloat(call.result().dtype)) x = Cast(x, call.result().dtype);
  }
  return call.Add(Op::kDiv, call.x);
}

absl::StatusOr<Value> ReadRounding(OpCall& call) {
  return IsInteger(call.x[0].dtype()) ? call.x[0] : call.Add(*call.def, call.x);
}

// (x[, decimals]), where negative decimals round to tens, hundreds and so on.
absl::StatusOr<Value> ReadRound(OpCall& call) {
  const Value x = call.x[0];
  const Json* given = call.x.size() == 2 ? call.descs[1]->value : nullptr;
  if (call.x.size() == 1 || IsInteger(x.dtype()) || (given && given->integer() == 0)) {
    call.x.resize(1, x);
    return ReadRounding(call);
  }
  const auto round = [](Value value) { return ops::Apply(Op::kRound, value); };
  const Value decimals = Cast(call.x[1], DType::kFloat64);
  const Value power = ops::Apply(Op::kPow, call.b.Scalar(DType::kFloat64, 10), ops::Abs(decimals));
  const Value scale = Cast(round(power), x.dtype());
  return ops::Select(ops::Less(decimals, 0.0), round(x / scale) * scale, round(x * scale) / scale);
}

// A scalar is dumped with the shape [1], but keeps its empty `perm`.
absl::StatusOr<Value> ReadTranspose(OpCall& call) {
  const bool is_scalar = call.x[0].shape() == Shape{1} && call.Ints("perm").empty();
  return is_scalar ? call.x[0] : call.Add(Op::kTranspose, call.x);
}

absl::StatusOr<Value> ReadShape(OpCall& call) {
  const Value like = call.b.Scalar(call.result().dtype, 0);
  std::vector<Value> sizes;
  for (const Dim& size : call.x[0].shape()) sizes.push_back(Reshape(ops::Count(like, size), {1}));
  return sizes.empty() ? BroadcastTo(like, {0}) : call.b.Add(Op::kConcat, sizes);
}

// Its operand, if it has one, only repeats the declared shape.
absl::StatusOr<Value> ReadConstantOfShape(OpCall& call) {
  const Json& value = call.Option("value");
  if (value.is_null()) return absl::InvalidArgumentError("it has no `value`");
  ABSL_ASSIGN_OR_RETURN(Tensor literal,
                        ReadLiteral({.dtype = call.result().dtype, .value = &value}));
  return BroadcastTo(call.b.Constant(std::move(literal)), call.declared_shape());
}

// (x, begin, end, axes, strides)
absl::StatusOr<Value> ReadStridedSliceOnnx(OpCall& call) {
  constexpr std::string_view kOptions[] = {"begin", "end", "axes", "strides"};
  for (size_t i = 1; i < call.descs.size(); ++i) {
    call.option_operands.emplace_back(kOptions[i - 1], call.descs[i]);
  }
  const std::vector<int64_t> axes = call.Ints("axes");
  const auto has_length = [&](std::string_view name) {
    return call.Ints(name).size() == axes.size();
  };
  if (axes.empty() || !std::ranges::all_of(kOptions, has_length)) {
    return absl::InvalidArgumentError(
        "begin, end, axes and strides must be constants of one length");
  }
  const int rank = call.x[0].rank();
  ABSL_RETURN_IF_ERROR(ops::NormalAxes(axes, rank).status());
  const auto spread = [&](std::string_view name, int64_t elsewhere) {
    Shape all(rank, elsewhere);
    for (size_t i = 0; i < axes.size(); ++i) all[(axes[i] + rank) % rank] = call.Ints(name)[i];
    return all;
  };
  return call.b.Add("StridedSlice", {call.x[0]},
                    {{"begin", spread("begin", 0)},
                     {"end", spread("end", std::numeric_limits<int64_t>::max())},
                     {"strides", spread("strides", 1)}});
}

}  // namespace

const Rule* FindRule(std::string_view name) {
  static const auto* const kRules = new absl::flat_hash_map<std::string_view, Rule>{
      {"Add", {ReadArithmetic<Op::kLogicalOr>, 2}},
      {"AddExt", {ReadWithAlpha, {2, 3}}},
      {"Argmax", {ReadArgExtremum}},
      {"Argmin", {ReadArgExtremum}},
      {"BatchMatMul", {ReadMatMul, {2, 3}}},
      {"BroadcastTo", {ReadShapeOp}},
      {"Cast", {ReadCast}},
      {"ClampScalar", {ReadClampScalar, {1, 3}}},
      {"ConstantOfShape", {ReadConstantOfShape, {0, 1}, false}},
      {"Conv2D", {ReadConv2D, {2, 3}}},
      {"Conv2DBackpropFilter", {ReadShapeOp, 2}},
      {"Conv2DBackpropInput", {ReadShapeOp, 2}},
      {"Div", {ReadDiv, 2}},
      {"EquivFormat", {ReadIdentity, 1, false}},
      {"Floor", {ReadRounding}},
      {"LayoutTransform", {ReadTransData}},
      {"MatMul", {ReadMatMul, {2, 3}}},
      {"Mul", {ReadArithmetic<Op::kLogicalAnd>, 2}},
      {"Pool2D", {ReadPool2D, 1, false}},
      {"RealDiv", {ReadDiv, 2}},
      {"Reshape", {ReadShapeOp}},
      {"Round", {ReadRound, {1, 2}}},
      {"Select", {ReadSelect, 3}},
      {"SelectGT", {ReadCompareAndSelect<Op::kGreater>, 4, false}},
      {"SelectLT", {ReadCompareAndSelect<Op::kLess>, 4, false}},
      {"Shape", {ReadShape, 1, false}},
      {"StridedSlice", {ReadStridedSlice}},
      {"StridedSliceOnnx", {ReadStridedSliceOnnx, {1, 5}, false}},
      {"SubExt", {ReadWithAlpha, {2, 3}}},
      {"TransData", {ReadTransData}},
      {"Transpose", {ReadTranspose}},
  };
  const auto found = kRules->find(name);
  return found == kRules->end() ? nullptr : &found->second;
}

}  // namespace kiln::info
