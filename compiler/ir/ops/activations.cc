// Activations, biases and their gradients.

#include <numbers>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

// GeLU's tanh form, written with (1 + tanh(u)) / 2 = sigmoid(2u), which is cheaper and does not
// cancel for negative x.
constexpr double kGeluLinear = 1.5957691216057308;
constexpr double kGeluCubic = kGeluLinear * 0.044715;
constexpr double kFastGeluScale = 1.702;

Value GeluGate(Value x) { return Sigmoid(x * (kGeluLinear + kGeluCubic * (x * x))); }

// The derivative of x * sigmoid(u), given that sigmoid and x * du/dx.
Value GatedSlope(Value gate, Value x_du) { return gate * (1 + x_du * (1 - gate)); }

Value GeLU(Value x) { return x * GeluGate(x); }
Value GeLUGrad(Value dy, Value x) {
  return dy * GatedSlope(GeluGate(x), x * (kGeluLinear + 3 * kGeluCubic * (x * x)));
}

Value ExactGeLU(Value x) { return 0.5 * x * (1 + Apply(Op::kErf, x * (std::numbers::sqrt2 / 2))); }

Value FastGeLU(Value x) { return x * Sigmoid(kFastGeluScale * x); }
Value SiLU(Value x) { return x * Sigmoid(x); }
Value SiLUGrad(Value dy, Value x) { return dy * GatedSlope(Sigmoid(x), x); }
Value FastGeLUGrad(Value dy, Value x) { return SiLUGrad(dy, kFastGeluScale * x); }

Value ReLU(Value x) { return Maximum(x, 0); }
Value ReLU6(Value x) { return Minimum(ReLU(x), 6); }
// A product, so that an overflow in dy stays visible.
Value ReluGrad(Value dy, Value y) { return Cast(Greater(y, 0), dy.dtype()) * dy; }
Value HSwish(Value x) { return x * (ReLU6(x + 3) / 6); }

Value SigmoidGrad(Value y, Value dy) { return (1 - y) * y * dy; }
Value TanhGrad(Value y, Value dy) { return dy * (1 - y * y); }

Value SoftplusTail(Value x) { return Log1p(Exp(-Abs(x))); }
Value Softplus(Value x) { return ReLU(x) + SoftplusTail(x); }
Value SoftplusGrad(Value dy, Value x) { return dy * Sigmoid(x); }

Value Mish(Value x) { return x * Apply(Op::kTanh, Softplus(x)); }
Value Softsign(Value x) { return x / (1 + Abs(x)); }
Value LeakyReLU(Value x, Value slope) { return Select(Less(x, 0), x * slope, x); }

Value CeLU(Value x, Value alpha) {
  return ReLU(x) + Minimum(alpha * Apply(Op::kExpm1, x / alpha), 0);
}

// With its scales, this is SELU and CELU too.
Value ScaledElu(Value x, const Attributes& attributes) {
  const Value tail = Apply(Op::kExpm1, x * attributes.Real("input_scale"));
  return attributes.Real("scale") * Select(Greater(x, 0), x, attributes.Real("alpha") * tail);
}

Value HardSigmoid(Value x, const Attributes& attributes) {
  return Minimum(ReLU(attributes.Real("alpha") * x + attributes.Real("beta")), 1);
}

Value Swish(Value x, const Attributes& attributes) {
  return x * Sigmoid(attributes.Real("alpha") * x);
}

Value ThresholdedReLU(Value x, const Attributes& attributes) {
  return Select(Greater(x, attributes.Real("threshold")), x, 0);
}

Value Shrink(Value x, const Attributes& attributes) {
  const double threshold = attributes.Real("threshold"), bias = attributes.Real("bias");
  return Select(Less(x, -threshold), x + bias, Select(Greater(x, threshold), x - bias, 0));
}

template <Value (*kFormula)(Value, const Attributes&)>
OpDef Parameterised(std::string_view name, std::vector<AttributeDef> parameters) {
  const auto expand = [](Builder&, Operands x, const Attributes& attributes) {
    return RoundOnce(x, [&](Operands wide) { return kFormula(wide[0], attributes); });
  };
  return Composite(name, 1, FusionClass::kElementwise, expand, std::move(parameters));
}

Value SigmoidCrossEntropy(Value x, Value label) { return ReLU(x) - x * label + SoftplusTail(x); }
Value SigmoidCrossEntropyGrad(Value x, Value label, Value dy) { return (Sigmoid(x) - label) * dy; }

absl::StatusOr<Value> BiasAdd(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const int axis, ChannelAxis(x[0], attributes));
  ABSL_ASSIGN_OR_RETURN(const Value bias, Along(x[0], axis, x[1]));
  return x[0] + bias;
}

absl::StatusOr<Value> BiasAddGrad(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const int axis, ChannelAxis(x[0], attributes));
  Axes others = AxisRange(0, x[0].rank());
  std::erase(others, axis);
  return Sum(x[0], others, /*keep_dims=*/false);
}

}  // namespace

std::vector<OpDef> ActivationOps() {
  // MindSpore also passes the forward result, which is of no use.
  OpDef gelu_grad = FloatFormula<GeLUGrad>("GeLUGrad", {"GeluGrad"});
  gelu_grad.arity = {2, 3};
  OpDef silu = FloatFormula<SiLU>("SiLU");
  silu.fallback = true;
  return {
      FloatFormula<GeLU>("GeLU", {"Gelu"}),
      gelu_grad,
      FloatFormula<FastGeLU>("FastGeLU", {"FastGelu"}),
      FloatFormula<FastGeLUGrad>("FastGeLUGrad", {"FastGeluGrad"}),
      silu,
      FloatFormula<SiLUGrad>("SiLUGrad"),
      Formula<ReLU>("ReLU", {"Relu"}),
      Formula<ReLU6>("ReLU6"),
      Formula<ReluGrad>("ReluGrad", {"ReLUGrad"}),
      FloatFormula<HSwish>("HSwish"),
      FloatFormula<SigmoidGrad>("SigmoidGrad"),
      FloatFormula<TanhGrad>("TanhGrad"),
      FloatFormula<Softplus>("Softplus"),
      FloatFormula<SoftplusGrad>("SoftplusGrad"),
      FloatFormula<ExactGeLU>("ExactGeLU"),
      FloatFormula<CeLU>("CeLU"),
      FloatFormula<Mish>("Mish"),
      FloatFormula<Softsign>("Softsign"),
      Formula<LeakyReLU>("LeakyReLU"),
      Parameterised<ScaledElu>(
          "ScaledElu", {{"alpha", kReal, 1.0}, {"scale", kReal, 1.0}, {"input_scale", kReal, 1.0}}),
      Parameterised<HardSigmoid>("HardSigmoid", {{"alpha", kReal, 1.0 / 6}, {"beta", kReal, 0.5}}),
      Parameterised<Swish>("Swish", {{"alpha", kReal, 1.0}}),
      Parameterised<ThresholdedReLU>("ThresholdedReLU", {{"threshold", kReal, 1.0}}),
      Parameterised<Shrink>("Shrink", {{"threshold", kReal, 0.5}, {"bias", kReal, 0.0}}),
      FloatFormula<SigmoidCrossEntropy>("SigmoidCrossEntropyWithLogits"),
      FloatFormula<SigmoidCrossEntropyGrad>("SigmoidCrossEntropyWithLogitsGrad"),
      {.name = "BiasAdd",
       .arity = 2,
       .attributes = {{"format", kText, "NCHW", 2}},
       .expand = BiasAdd},
      {.name = "BiasAddGrad",
       .attributes = {{"format", kText, "NCHW", 1}},
       .fusion = FusionClass::kReduction,
       .expand = BiasAddGrad},
  };
}

}  // namespace kiln::ops
