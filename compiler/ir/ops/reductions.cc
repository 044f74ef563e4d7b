// Composites that reduce.

#include <cmath>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

absl::StatusOr<Value> ReduceMean(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kNumbers));
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  const Value wide = IsInteger(dtype) ? Cast(x[0], DType::kFloat64) : Wide(x[0]);
  return Cast(Mean(wide, axes, attributes.Bool("keep_dims")), dtype);
}

Value SumOfMagnitudes(Value x, const Axes& axes) { return Sum(Abs(x), axes); }
Value SumOfSquares(Value x, const Axes& axes) { return Sum(x * x, axes); }

Value AsFloat(Value x) { return IsFloat(x.dtype()) ? x : Cast(x, DType::kFloat64); }
Value Length(Value x, const Axes& axes) { return Sqrt(SumOfSquares(AsFloat(x), axes)); }
Value LogSum(Value x, const Axes& axes) { return Log(Sum(AsFloat(x), axes)); }

// log(sum(exp(x))) for an x whose maximum is 0. The 1 that it gives is kept out of the sum, where
// it would swallow small terms.
Value LogSumBelowPeak(Value x, const Axes& axes) {
  const Value is_peak = Equal(x, 0), ties = Sum(Cast(is_peak, x.dtype()), axes) - 1;
  return Log1p(Sum(Select(Apply(Op::kLogicalNot, is_peak), Exp(x), 0), axes) + ties);
}

// Keeps the relative accuracy of results near 0, for the price of a second sum.
absl::StatusOr<Value> PreciseLogSoftmax(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  return RoundOnce(x, [&](Operands wide) {
    const Value shifted = wide[0] - Reduce(Op::kReduceMax, wide[0], axes);
    return shifted - LogSumBelowPeak(shifted, axes);
  });
}

Value LogSumExp(Value x, const Axes& axes) {
  const Value real = AsFloat(x), peak = Reduce(Op::kReduceMax, real, axes);
  const Value shift = Select(Less(Abs(peak), INFINITY), peak, 0);
  return LogSumBelowPeak(real - shift, axes) + shift;
}

// The formula keeps the dimensions that it reduces.
template <Value (*kFormula)(Value, const Axes&)>
absl::StatusOr<Value> ReduceBy(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kReals));
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  const Value kept = Cast(kFormula(Wide(x[0]), axes), dtype);
  if (attributes.Bool("keep_dims") || axes.empty()) return kept;
  return kept.builder->Add("Squeeze", {kept}, {{"axis", IntsAttribute(axes)}});
}

template <Op kOp>
absl::StatusOr<Value> ReduceTruth(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  return Reduce(kOp, Cast(x[0], DType::kBool), axes, attributes.Bool("keep_dims"));
}

// [1] if any element is above zero, and [0] otherwise.
absl::StatusOr<Value> ElemAny(Builder& b, Operands x, const Attributes& attributes) {
  const Value positive = x[0].dtype() == DType::kBool ? x[0] : Greater(x[0], 0);
  return Cast(Reshape(b.Add(Op::kReduceMax, {positive}), {1}), attributes.Dtype("dst_type"));
}

// The first position of the extreme, or of a NaN, and then the extreme.
template <Op kOp>
absl::StatusOr<Value> FindExtreme(Builder& b, Value x, int64_t given_axis, bool keep_dims) {
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalAxis(given_axis, x.rank()));
  const Shape shape = x.shape();
  if (shape[axis] == 0) return Invalid("axis ", axis, " is empty");
  b.RequireAtMost(1, shape[axis]);
  const Value wide = Wide(x), extreme = Reduce(kOp, wide, {axis});
  Value found = Equal(wide, extreme);
  if (IsFloat(x.dtype())) found = Apply(Op::kLogicalOr, found, Apply(Op::kNotEqual, wide, wide));
  const Value positions = Positions(b, shape, axis);
  const Value candidates = Select(found, positions, Count(positions, shape[axis] - 1));
  const Value first = Reduce(Op::kReduceMin, candidates, {axis}, keep_dims);
  return Tuple({first, Cast(Reshape(extreme, first.shape()), x.dtype())});
}

template <Op kOp>
absl::StatusOr<Value> ArgExtreme(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Value both, FindExtreme<kOp>(b, x[0], attributes.Int("axis"), false));
  return Cast(Element(both, 0), attributes.Dtype("output_type"));
}

// The last position of the extreme is the first one of the reversed axis.
template <Op kOp>
absl::StatusOr<Value> LastArgExtreme(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalAxis(attributes.Int("axis"), x[0].rank()));
  const Dim size = x[0].shape()[axis];
  const Value reversed = SliceAxis(x[0], axis, size - 1, size, -1);
  ABSL_ASSIGN_OR_RETURN(const Value both, FindExtreme<kOp>(b, reversed, axis, false));
  const Value from_end = Element(both, 0);
  return Cast(Count(from_end, size - 1) - from_end, attributes.Dtype("output_type"));
}

template <Op kOp>
absl::StatusOr<Value> ArgExtremeWithValue(Builder& b, Operands x, const Attributes& attributes) {
  return FindExtreme<kOp>(b, x[0], attributes.Int("axis"), attributes.Bool("keep_dims"));
}

OpDef Reduction(std::string_view name, Expansion expand, std::vector<AttributeDef> attributes) {
  return Composite(name, 1, FusionClass::kReduction, expand, std::move(attributes));
}

}  // namespace

std::vector<OpDef> ReductionOps() {
  const AttributeDef axes = {"axis", kInts, Shape(), 1}, keep_dims = {"keep_dims", kBool, false, 2};
  const std::vector<AttributeDef> arg = {{"axis", kInt, -1, 1},
                                         {"output_type", kDType, "int32", 2}};
  const std::vector<AttributeDef> with_value = {{"axis", kInt, 0, 1}, keep_dims};
  return {
      Reduction("ReduceMean", ReduceMean, {axes, keep_dims}),
      Reduction("ReduceL1", ReduceBy<SumOfMagnitudes>, {axes, keep_dims}),
      Reduction("ReduceL2", ReduceBy<Length>, {axes, keep_dims}),
      Reduction("ReduceSumSquare", ReduceBy<SumOfSquares>, {axes, keep_dims}),
      Reduction("ReduceLogSum", ReduceBy<LogSum>, {axes, keep_dims}),
      Reduction("ReduceLogSumExp", ReduceBy<LogSumExp>, {axes, keep_dims}),
      Reduction("PreciseLogSoftmax", PreciseLogSoftmax, {{"axis", kInts, Shape{-1}}}),
      Reduction("ReduceAll", ReduceTruth<Op::kReduceMin>, {axes, keep_dims}),
      Reduction("ReduceAny", ReduceTruth<Op::kReduceMax>, {axes, keep_dims}),
      Reduction("ElemAny", ElemAny, {{"dst_type", kDType, "float32"}}),
      Reduction("Argmax", ArgExtreme<Op::kReduceMax>, arg),
      Reduction("Argmin", ArgExtreme<Op::kReduceMin>, arg),
      Reduction("LastArgmax", LastArgExtreme<Op::kReduceMax>, arg),
      Reduction("LastArgmin", LastArgExtreme<Op::kReduceMin>, arg),
      Reduction("ArgMaxWithValue", ArgExtremeWithValue<Op::kReduceMax>, with_value),
      Reduction("ArgMinWithValue", ArgExtremeWithValue<Op::kReduceMin>, with_value),
  };
}

}  // namespace kiln::ops
