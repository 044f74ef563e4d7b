// MindSpore's front-end ops, which become basic ops before fusion.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

// The later of the two in MindSpore's order. Other types do not mix.
absl::StatusOr<DType> Promoted(Value x, Value y) {
  using enum DType;
  constexpr DType kOrder[] = {kBool,  kInt8,    kUint8,   kInt16,  kInt32,
                              kInt64, kFloat16, kFloat32, kFloat64};
  const DType* later =
      std::max(std::ranges::find(kOrder, x.dtype()), std::ranges::find(kOrder, y.dtype()));
  return later == std::end(kOrder) ? SharedDType({x, y}) : *later;
}

absl::StatusOr<Value> Alpha(Builder& b, Operands x) {
  if (x.size() == 2) return b.Scalar(x[1].dtype(), 1);
  const DType alpha = x[2].dtype();
  for (const Value operand : x.first(2)) {
    if ((IsFloat(alpha) && IsInteger(operand.dtype())) ||
        (alpha == DType::kBool && operand.dtype() != alpha)) {
      return Invalid("alpha cannot be ", Name(alpha), " where an operand is ",
                     Name(operand.dtype()));
    }
  }
  const bool is_constant = x[2].node().op == Op::kConstant;
  const Value number = Reshape(x[2], {});
  return Cast(is_constant ? number : Cast(number, x[0].dtype()), x[1].dtype());
}

// x + y * alpha, or x - y * alpha.
template <Op kOp>
absl::StatusOr<Value> WithAlpha(Builder& b, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, Promoted(x[0], x[1]));
  ABSL_ASSIGN_OR_RETURN(const Value alpha, Alpha(b, x));
  const Value scaled =
      Apply(x[1].dtype() == DType::kBool ? Op::kLogicalAnd : Op::kMul, Wide(x[1]), Wide(alpha));
  const Value left = Wide(Cast(x[0], dtype));
  const Op op = dtype == DType::kBool && kOp == Op::kAdd ? Op::kLogicalOr : kOp;
  return Cast(Apply(op, left, Cast(scaled, left.dtype())), dtype);
}

DType RequestedType(const Attributes& attributes, DType otherwise) {
  return attributes.Text("dtype").empty() ? otherwise : attributes.Dtype("dtype");
}

Value ReduceAs(std::string_view op, Value x, DType natural, const Attributes& attributes) {
  return x.builder->Add(
      op, {Cast(x, RequestedType(attributes, natural))},
      {{"axis", attributes.Dims("axis")}, {"keep_dims", attributes.Bool("keep_dims")}});
}

template <Op kOp>
absl::StatusOr<Value> Accumulate(Builder&, Operands x, const Attributes& attributes) {
  const DType dtype = x[0].dtype();
  const bool narrow = dtype == DType::kBool || dtype == DType::kUint8 || IsSigned(dtype);
  return ReduceAs(Definition(kOp).name, x[0], narrow ? DType::kInt64 : dtype, attributes);
}

absl::StatusOr<Value> MeanExt(Builder&, Operands x, const Attributes& attributes) {
  return ReduceAs("ReduceMean", x[0], x[0].dtype(), attributes);
}

template <Op kOp>
absl::StatusOr<Value> Plain(Builder& b, Operands x, const Attributes&) {
  return b.Add(kOp, x);
}

Value WithAxis(Value x, int64_t axis) {
  return x.builder->Add("ExpandDims", {x}, {{"axis", axis}});
}

// The libraries multiply only floating-point matrices.
Value MatrixProduct(Value left, Value right) {
  if (IsFloat(left.dtype())) return Apply(Op::kMatMul, left, right);
  const Value products = WithAxis(left, -1) * WithAxis(right, -3);
  return Sum(products, {products.rank() - 2}, /*keep_dims=*/false);
}

// NumPy's matmul.
absl::StatusOr<Value> MatMulExt(Builder& b, Operands x, const Attributes&) {
  if (x[0].rank() == 0 || x[1].rank() == 0) return Invalid("operands must have rank 1 or more");
  Shape left = x[0].shape(), right = x[1].shape();
  ABSL_RETURN_IF_ERROR(
      CheckSameShape(b, {left.back()}, {right.end()[right.size() == 1 ? -1 : -2]}));
  if (right.size() > 2) {
    const Value product = MatrixProduct(left.size() == 1 ? WithAxis(x[0], 0) : x[0], x[1]);
    return left.size() == 1 ? b.Add("Squeeze", {product}, {{"axis", -2}}) : product;
  }
  // One tall product is faster than a batch of short ones.
  const Dim depth = left.back();
  left.pop_back();
  const Value rows = Reshape(x[0], {ElementCount(left), depth});
  if (right.size() == 2) left.push_back(right[1]);
  return Reshape(MatrixProduct(rows, right.size() == 1 ? WithAxis(x[1], 1) : x[1]), left);
}

absl::StatusOr<Value> DivMod(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(DType dtype, Promoted(x[0], x[1]));
  const std::string mode = absl::AsciiStrToLower(attributes.Text("rounding_mode"));
  if (mode.empty() && dtype < DType::kFloat16) dtype = DType::kFloat32;
  const Value left = Cast(x[0], dtype), right = Cast(x[1], dtype);
  if (mode == "floor") return Apply(Op::kFloorDiv, left, right);
  if (!mode.empty() && mode != "trunc")
    return Invalid("rounding_mode must be \"\", \"floor\" or \"trunc\"");
  if (mode.empty() || !IsFloat(dtype)) return left / right;
  return Apply(Op::kTrunc, Cast(Wide(left) / Wide(right), dtype));
}

template <int kValue>
absl::StatusOr<Value> FilledLike(Builder& b, Operands x, const Attributes& attributes) {
  return BroadcastTo(b.Scalar(RequestedType(attributes, x[0].dtype()), kValue), x[0].shape());
}

absl::StatusOr<Value> FlattenExt(Builder&, Operands x, const Attributes& attributes) {
  if (x[0].rank() == 0) return Reshape(x[0], {1});
  ABSL_ASSIGN_OR_RETURN(const int first, NormalAxis(attributes.Int("start_dim"), x[0].rank()));
  ABSL_ASSIGN_OR_RETURN(const int last, NormalAxis(attributes.Int("end_dim"), x[0].rank()));
  if (first > last) return Invalid("start_dim comes after end_dim");
  Shape shape = x[0].shape();
  shape[first] = ElementsAlong(x[0], AxisRange(first, last + 1));
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return Reshape(x[0], std::move(shape));
}

absl::StatusOr<Value> ArgMaxExt(Builder& b, Operands x, const Attributes& attributes) {
  const Axes dim = attributes.Ints("dim");
  if (dim.size() > 1) return Invalid("dim must be one axis, or none");
  const bool flat = dim.empty() || x[0].rank() == 0;
  const Value found = b.Add("Argmax", {flat ? Reshape(x[0], {-1}) : x[0]},
                            {{"axis", dim.empty() ? 0 : dim[0]}, {"output_type", "int64"}});
  return !flat && attributes.Bool("keepdim") ? WithAxis(found, dim[0]) : found;
}

// A bound that MindSpore passes as None is no operand here, and its attribute is false.
absl::StatusOr<Value> Clamp(Builder&, Operands x, const Attributes& attributes) {
  const bool has_min = attributes.Bool("has_min"), has_max = attributes.Bool("has_max");
  if (x.size() != 1 + has_min + has_max)
    return Invalid("has_min and has_max must match the bounds given");
  const DType dtype = x[0].dtype();
  const Value raised = has_min ? Maximum(x[0], Cast(x[1], dtype)) : x[0];
  return has_max ? Minimum(raised, Cast(x.back(), dtype)) : raised;
}

}  // namespace

std::vector<OpDef> FallbackOps() {
  using enum FusionClass;
  const std::vector<AttributeDef> reduce = {
      {"axis", kInts, Shape(), 1}, {"keep_dims", kBool, false, 2}, {"dtype", kDType, "", 3}};
  const std::vector<AttributeDef> bounds = {{"has_min", kBool, true}, {"has_max", kBool, true}};
  std::vector<OpDef> defs = {
      Composite("AddExt", {2, 3}, kElementwise, WithAlpha<Op::kAdd>),
      Composite("SubExt", {2, 3}, kElementwise, WithAlpha<Op::kSub>),
      Composite("SumExt", 1, kReduction, Accumulate<Op::kReduceSum>, reduce),
      Composite("ProdExt", 1, kReduction, Accumulate<Op::kReduceProd>, reduce),
      Composite("MeanExt", 1, kReduction, MeanExt, reduce),
      Composite("Max", 1, kReduction, Plain<Op::kReduceMax>),
      Composite("Min", 1, kReduction, Plain<Op::kReduceMin>),
      Composite("MatMulExt", 2, kLibrary, MatMulExt),
      Composite("BatchMatMulExt", 2, kLibrary, MatMulExt),
      Composite("DivMod", 2, kElementwise, DivMod, {{"rounding_mode", kText, "", 2}}),
      Composite("OnesLikeExt", 1, kElementwise, FilledLike<1>, {{"dtype", kDType, "", 1}}),
      Composite("ZerosLikeExt", 1, kElementwise, FilledLike<0>, {{"dtype", kDType, "", 1}}),
      Composite("FlattenExt", 1, kView, FlattenExt,
                {{"start_dim", kInt, 0, 1}, {"end_dim", kInt, -1, 2}}),
      Composite("ArgMaxExt", 1, kReduction, ArgMaxExt,
                {{"dim", kInts, Shape(), 1}, {"keepdim", kBool, false, 2}}),
      Composite("ClampScalar", {1, 3}, kElementwise, Clamp, bounds),
      Composite("ClampTensor", {1, 3}, kElementwise, Clamp, bounds),
  };
  for (OpDef& def : defs) def.fallback = true;
  return defs;
}

}  // namespace kiln::ops
