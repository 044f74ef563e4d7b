// Ops that update weights. Each computes all its new values before it writes any.

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

Value Write(Value weight, Value value) {
  return Apply(Op::kAssign, weight, Cast(value, weight.dtype()));
}

template <Op kOp>
absl::StatusOr<Value> AssignWith(Builder&, Operands x, const Attributes&) {
  // A step counter of shape [] is often advanced by one of shape [1].
  const Value change = x[1].rank() > x[0].rank() ? Reshape(x[1], x[0].shape()) : x[1];
  return Write(x[0], Apply(kOp, x[0], Cast(change, x[0].dtype())));
}

absl::StatusOr<Value> ApplyMomentum(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value w = wide[0], rate = wide[2], g = wide[3], momentum = wide[4];
  const Value velocity = momentum * wide[1] + g;
  const Value step = attributes.Bool("use_nesterov") ? momentum * velocity + g : velocity;
  const Value next = w - rate * step;
  Write(x[1], velocity);
  return Write(x[0], next);
}

Value MovingAverage(Value average, Value sample, Value beta) {
  return average + (1 - beta) * (sample - average);
}

// (w, g, rate, velocity, momentum, is first step)
absl::StatusOr<Value> Sgd(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const double decay = attributes.Real("weight_decay");
  const Value g = decay > 0 ? wide[1] + decay * wide[0] : wide[1], momentum = wide[4];
  const Value moves = Greater(momentum, 0), is_first = Greater(wide[5], 0);
  const Value velocity =
      Select(is_first, g, momentum * wide[3] + (1 - attributes.Real("dampening")) * g);
  const Value step = attributes.Bool("nesterov") ? momentum * velocity + g : velocity;
  const Value w = wide[0] - wide[2] * Select(moves, step, g);
  const Value kept = Select(moves, velocity, wide[3]), flags = Select(moves, 0 * wide[5], wide[5]);
  Write(x[3], kept);
  Write(x[5], flags);
  return Write(x[0], w);
}

// (w, sum of squares, rate, g)
absl::StatusOr<Value> ApplyAdagrad(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  // MindSpore's, which keeps a weight that has never had a gradient from becoming NaN.
  constexpr double kEpsilon = 1e-8;
  const Value g = wide[3], squares = attributes.Bool("update_slots") ? wide[1] + g * g : wide[1];
  const Value w = wide[0] - wide[2] * g / Sqrt(squares + kEpsilon);
  return Tuple({Write(x[0], w), Write(x[1], squares)});
}

// (w, mean square of g, mean square of steps, rate, rho, epsilon, g)
absl::StatusOr<Value> ApplyAdadelta(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value rho = wide[4], epsilon = wide[5], g = wide[6];
  const Value squares = MovingAverage(wide[1], g * g, rho);
  const Value step = Sqrt((wide[2] + epsilon) / (squares + epsilon)) * g;
  const Value w = wide[0] - wide[3] * step, steps = MovingAverage(wide[2], step * step, rho);
  return Tuple({Write(x[0], w), Write(x[1], squares), Write(x[2], steps)});
}

// (w, m, v, beta1 ^ t, rate, beta1, beta2, epsilon, g)
absl::StatusOr<Value> ApplyAdaMax(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value g = wide[8], m = MovingAverage(wide[1], g, wide[5]);
  const Value v = Maximum(wide[6] * wide[2], Abs(g));
  const Value w = wide[0] - wide[4] / (1 - wide[3]) * m / (v + wide[7]);
  return Tuple({Write(x[0], w), Write(x[1], m), Write(x[2], v)});
}

// (w, mean square, velocity, rate, g, rho, momentum, epsilon)
absl::StatusOr<Value> ApplyRmsProp(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value g = wide[4], squares = MovingAverage(wide[1], g * g, wide[5]);
  const Value velocity = wide[6] * wide[2] + wide[3] * g / Sqrt(squares + wide[7]);
  const Value w = wide[0] - velocity;
  Write(x[1], squares);
  Write(x[2], velocity);
  return Write(x[0], w);
}

// (w, mean, mean square, velocity, g, rate, rho, momentum, epsilon)
absl::StatusOr<Value> ApplyCenteredRmsProp(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value g = wide[4], mean = MovingAverage(wide[1], g, wide[6]);
  const Value squares = MovingAverage(wide[2], g * g, wide[6]);
  const Value variance = Maximum(squares - mean * mean, 0);
  const Value velocity = wide[7] * wide[3] + wide[5] * g / Sqrt(variance + wide[8]);
  const Value w = wide[0] - velocity;
  Write(x[1], mean);
  Write(x[2], squares);
  Write(x[3], velocity);
  return Write(x[0], w);
}

// (w, m, v, largest v, beta1 ^ t, beta2 ^ t, rate, beta1, beta2, epsilon, g)
absl::StatusOr<Value> AmsGrad(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value g = wide[10], m = MovingAverage(wide[1], g, wide[7]);
  const Value v = MovingAverage(wide[2], g * g, wide[8]), largest = Maximum(wide[3], v);
  const Value rate = wide[6] * Sqrt(1 - wide[5]) / (1 - wide[4]);
  const Value w = wide[0] - rate * m / (Sqrt(largest) + wide[9]);
  return Tuple({Write(x[0], w), Write(x[1], m), Write(x[2], v), Write(x[3], largest)});
}

absl::StatusOr<Value> Adam(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value beta1_power = wide[3], beta2_power = wide[4], rate = wide[5];
  const Value beta1 = wide[6], beta2 = wide[7], epsilon = wide[8], g = wide[9];
  const Value m = MovingAverage(wide[1], g, beta1), v = MovingAverage(wide[2], g * g, beta2);
  const Value direction = attributes.Bool("use_nesterov") ? MovingAverage(m, g, beta1) : m;
  const Value corrected_rate = rate * Sqrt(1 - beta2_power) / (1 - beta1_power);
  const Value w = wide[0] - corrected_rate * direction / (Sqrt(v) + epsilon);
  return Tuple({Write(x[0], w), Write(x[1], m), Write(x[2], v)});
}

Value DecayedStep(Value w, Value m, Value v, Value epsilon, Value decay) {
  return m / (Sqrt(v) + epsilon) + decay * w;
}

absl::StatusOr<Value> AdamWeightDecay(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value rate = wide[3], beta1 = wide[4], beta2 = wide[5], g = wide[8];
  const Value m = MovingAverage(wide[1], g, beta1), v = MovingAverage(wide[2], g * g, beta2);
  const Value w = wide[0] - rate * DecayedStep(wide[0], m, v, wide[6], wide[7]);
  return Tuple({Write(x[0], w), Write(x[1], m), Write(x[2], v)});
}

// From (g, v, m, ...) and (beta1, 1 - beta1, beta2, 1 - beta2), the new m and v.
std::pair<Value, Value> Moments(Operands x, Operands betas) {
  return {betas[0] * x[2] + betas[1] * x[0], betas[2] * x[1] + betas[3] * (x[0] * x[0])};
}

// (g, v, m, w, rate, four betas, decay, epsilon) gives the new v, m and w, and writes nothing.
absl::StatusOr<Value> AdamApplyOneWithDecay(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const auto [m, v] = Moments(wide, Operands(wide).subspan(5));
  const Value w = wide[3] - wide[4] * DecayedStep(wide[3], m, v, wide[10], wide[9]);
  return Tuple({Cast(v, x[1].dtype()), Cast(m, x[2].dtype()), Cast(w, x[3].dtype())});
}

// (g, v, m, w, four betas, epsilon, steps, whether to decay, decay) gives the step, v and m.
absl::StatusOr<Value> LambApplyOptimizerAssign(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const auto [m, v] = Moments(wide, Operands(wide).subspan(4));
  const auto unbiased = [&](Value moment, Value beta) {
    return moment / (1 - Apply(Op::kPow, beta, wide[9]));
  };
  const Value step = DecayedStep(wide[3], unbiased(m, wide[4]), unbiased(v, wide[6]), wide[8],
                                 wide[10] * wide[11]);
  return Tuple({Cast(step, x[0].dtype()), Write(x[1], v), Write(x[2], m)});
}

// (norm of w, norm of the step, rate, step, w)
absl::StatusOr<Value> LambApplyWeightAssign(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value trust = Select(Greater(Minimum(wide[0], wide[1]), 0), wide[0] / wide[1], 1);
  return Write(x[4], wide[4] - trust * wide[2] * wide[3]);
}

OpDef Writer(std::string_view name, int operands, Expansion expand,
             std::vector<AttributeDef> attributes = {}) {
  OpDef def = Composite(name, operands, FusionClass::kElementwise, expand, std::move(attributes));
  def.writes = Always;
  return def;
}

}  // namespace

std::vector<OpDef> OptimizerOps() {
  const AttributeDef locking = {"use_locking", kBool, false},
                     nesterov = {"use_nesterov", kBool, false};
  return {
      Writer("AssignAdd", 2, AssignWith<Op::kAdd>),
      Writer("AssignSub", 2, AssignWith<Op::kSub>),
      Writer("ApplyMomentum", 5, ApplyMomentum, {locking, nesterov}),
      Writer("SGD", 6, Sgd,
             {{"dampening", kReal, 0.0}, {"weight_decay", kReal, 0.0}, {"nesterov", kBool, false}}),
      Writer("ApplyAdagrad", 4, ApplyAdagrad, {{"update_slots", kBool, true}}),
      Writer("ApplyAdadelta", 7, ApplyAdadelta),
      Writer("ApplyAdaMax", 9, ApplyAdaMax),
      Writer("ApplyRMSProp", 8, ApplyRmsProp),
      Writer("ApplyCenteredRMSProp", 9, ApplyCenteredRmsProp),
      Writer("ApplyAdamWithAmsgradV2", 11, AmsGrad),
      Writer("Adam", 10, Adam, {locking, nesterov}),
      Writer("AdamWeightDecay", 9, AdamWeightDecay, {{"use_locking", kBool, false, 9}}),
      Composite("AdamApplyOneWithDecay", 11, FusionClass::kElementwise, AdamApplyOneWithDecay),
      Writer("LambApplyOptimizerAssign", 12, LambApplyOptimizerAssign),
      Writer("LambApplyWeightAssign", 5, LambApplyWeightAssign),
  };
}

}  // namespace kiln::ops
