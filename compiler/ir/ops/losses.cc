// Losses with a `reduction`, and their gradients.

#include <string>
#include <vector>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

using LossFormula = Value (*)(Operands, const Attributes&);

// (logits, targets, weights, weights of the positive class)
Value BinaryCrossEntropy(Operands x, const Attributes&) {
  const Value softplus_of_negation = Maximum(-x[0], 0) + Log1p(Exp(-Abs(x[0])));
  return x[2] * ((1 - x[1]) * x[0] + (1 + (x[3] - 1) * x[1]) * softplus_of_negation);
}

// (dy, and the same)
Value BinaryCrossEntropyGrad(Operands x, const Attributes&) {
  const Value positive = x[4] * x[2];
  return x[0] * x[3] * ((positive + 1 - x[2]) * Sigmoid(x[1]) - positive);
}

// (predictions, targets)
Value SmoothL1(Operands x, const Attributes& attributes) {
  const double beta = attributes.Real("beta");
  const Value error = Abs(x[0] - x[1]);
  return Select(Less(error, beta), 0.5 * error * error / beta, error - 0.5 * beta);
}

// (the same, and dy)
Value SmoothL1Grad(Operands x, const Attributes& attributes) {
  const double beta = attributes.Real("beta");
  const Value error = x[0] - x[1];
  return x[2] * Select(Less(Abs(error), beta), error / beta, Apply(Op::kSign, error));
}

template <LossFormula kFormula, bool kIsGradient>
absl::StatusOr<Value> Reduced(Builder&, Operands x, const Attributes& attributes) {
  const std::string& reduction = attributes.Text("reduction");
  if (reduction != "none" && reduction != "sum" && reduction != "mean") {
    return Invalid("reduction must be none, sum or mean");
  }
  return RoundOnce(x, [&](Operands wide) {
    const Value each = kFormula(wide, attributes);
    if (reduction == "none") return each;
    const Value total = kIsGradient ? each : Sum(each, AxisRange(0, each.rank()), false);
    return reduction == "sum" ? total : total / Count(total, ElementCount(each.shape()));
  });
}

// (logits, probabilities) gives each row's loss, and its gradient if the probabilities sum to 1.
absl::StatusOr<Value> SoftmaxCrossEntropy(Builder& b, Operands x, const Attributes&) {
  if (x[0].rank() != 2) return Invalid("takes logits of [batch,classes]");
  ABSL_RETURN_IF_ERROR(CheckBroadcast(b, x[1].shape(), x[0].shape()));
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value logs = b.Add("LogSoftmax", {wide[0]});
  return Tuple({Cast(-Sum(wide[1] * logs, {1}, /*keep_dims=*/false), x[0].dtype()),
                Cast(Exp(logs) - wide[1], x[0].dtype())});
}

}  // namespace

std::vector<OpDef> LossOps() {
  using enum FusionClass;
  return {
      Composite("BCEWithLogitsLoss", 4, kReduction, Reduced<BinaryCrossEntropy, false>,
                {{"reduction", kText, "mean", 4}}),
      Composite("BinaryCrossEntropyWithLogitsBackward", 5, kElementwise,
                Reduced<BinaryCrossEntropyGrad, true>, {{"reduction", kText, "mean", 5}}),
      Composite("SmoothL1Loss", 2, kReduction, Reduced<SmoothL1, false>,
                {{"beta", kReal, 1.0, 2}, {"reduction", kText, "none", 3}}),
      Composite("SmoothL1LossGrad", 3, kElementwise, Reduced<SmoothL1Grad, true>,
                {{"beta", kReal, 1.0, 3}, {"reduction", kText, "none", 4}}),
      Composite("SoftmaxCrossEntropyWithLogits", 2, kReduction, SoftmaxCrossEntropy),
  };
}

}  // namespace kiln::ops
