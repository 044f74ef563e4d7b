// More of what training graphs name: gradients, and layers that come with one.

#include <algorithm>
#include <numbers>
#include <vector>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

Value Between(Value x, double low, double high) {
  return Apply(Op::kLogicalAnd, Greater(x, low), Less(x, high));
}

Value AbsGrad(Value x, Value dy) { return Apply(Op::kSign, x) * dy; }
Value AtanGrad(Value x, Value dy) { return dy / (1 + x * x); }
Value ReciprocalGrad(Value y, Value dy) { return -dy * y * y; }
Value EluGrad(Value dy, Value y) { return Select(Less(y, 0), dy * (y + 1), dy); }
Value HSigmoidGrad(Value dy, Value x) { return Select(Between(x, -3, 3), dy / 6, 0); }
Value LeakyReLUGrad(Value dy, Value x, Value slope) {
  return Select(Greater(x, 0), dy, dy * slope);
}

Value ReLU6Grad(Value dy, Value x) {
  return Select(Apply(Op::kLogicalAnd, Greater(x, 0), Apply(Op::kLessEqual, x, 6)), dy, 0);
}

Value HSwishGrad(Value dy, Value x) {
  return Select(Between(x, -3, 3), dy * (x / 3 + 0.5), Select(Greater(x, 0), dy, 0));
}

Value ExactGeLUGrad(Value dy, Value x) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Value density = inv_sqrtpi / sqrt2 * Exp(-0.5 * x * x);
  return dy * (0.5 * (1 + Apply(Op::kErf, x * (sqrt2 / 2))) + x * density);
}

// One slope, or one for each channel.
Value Slopes(Value x, Value slopes) {
  Shape shape(std::max(x.rank() - 2, 0), 1);
  if (x.rank() >= 2) shape.insert(shape.begin(), -1);
  return Reshape(slopes, shape);
}

Value PReLU(Value x, Value slopes) { return Select(Greater(x, 0), x, x * Slopes(x, slopes)); }

// (dy, x, slopes)
absl::StatusOr<Value> PReLUGrad(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value dy = wide[0], slopes = Slopes(wide[1], wide[2]);
  const Value dx = LeakyReLUGrad(dy, wide[1], slopes);
  const Value total = SumTo(dy * Minimum(wide[1], 0), slopes.shape());
  return Tuple({Cast(dx, x[1].dtype()), Cast(Reshape(total, x[2].shape()), x[2].dtype())});
}

// (dy, x, mean, 1 / deviation, gamma)
absl::StatusOr<Value> LayerNormalizationGrad(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  return b.Add("LayerNormGrad", {x[1], x[0], 1 / (wide[3] * wide[3]), x[2], x[4]},
               {{"begin_norm_axis", attributes.Int("begin_norm_axis")}, {"epsilon", 0.0}});
}

// As on MindSpore's CPU, epsilon bounds the length, not its square.
Value BoundedLength(Value x, const Axes& axes, const Attributes& attributes) {
  return Maximum(Sqrt(Sum(x * x, axes)), attributes.Real("epsilon"));
}

absl::StatusOr<Value> L2Normalize(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  return RoundOnce(x, [&](Operands v) { return v[0] / BoundedLength(v[0], axes, attributes); });
}

// (x, y, dy)
absl::StatusOr<Value> L2NormalizeGrad(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  return RoundOnce(x, [&](Operands v) {
    return (v[2] - v[1] * Sum(v[1] * v[2], axes)) / BoundedLength(v[0], axes, attributes);
  });
}

// The standard deviation, and the mean.
absl::StatusOr<Value> ReduceStd(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value mean = Mean(wide[0], axes), centred = wide[0] - mean;
  const Value squares = Sum(centred * centred, axes, attributes.Bool("keep_dims"));
  const Dim freedom = ElementsAlong(x[0], axes) - int64_t{attributes.Bool("unbiased")};
  return Tuple({Cast(Sqrt(squares / Count(squares, freedom)), x[0].dtype()),
                Cast(Reshape(mean, squares.shape()), x[0].dtype())});
}

}  // namespace

std::vector<OpDef> GradientOps() {
  using enum FusionClass;
  const std::vector<AttributeDef> length = {{"axis", kInts, Shape{0}}, {"epsilon", kReal, 1e-4}};
  return {
      FloatFormula<AbsGrad>("AbsGrad"),
      FloatFormula<AtanGrad>("AtanGrad"),
      FloatFormula<ReciprocalGrad>("ReciprocalGrad"),
      FloatFormula<EluGrad>("EluGrad"),
      FloatFormula<HSigmoidGrad>("HSigmoidGrad"),
      FloatFormula<HSwishGrad>("HSwishGrad"),
      FloatFormula<LeakyReLUGrad>("LeakyReLUGrad"),
      FloatFormula<ReLU6Grad>("ReLU6Grad"),
      FloatFormula<ExactGeLUGrad>("ExactGeLUGrad"),
      FloatFormula<PReLU>("PReLU"),
      Composite("PReLUGrad", 3, kReduction, PReLUGrad),
      Composite("LayerNormalizationGrad", 5, kReduction, LayerNormalizationGrad,
                {{"begin_norm_axis", kInt, -1}}),
      Composite("L2Normalize", 1, kReduction, L2Normalize, length),
      Composite("L2NormalizeGrad", 3, kReduction, L2NormalizeGrad, length),
      Composite("ReduceStd", 1, kReduction, ReduceStd,
                {{"axis", kInts, Shape(), 1},
                 {"unbiased", kBool, true, 2},
                 {"keep_dims", kBool, false, 3}}),
  };
}

}  // namespace kiln::ops
