// Softmax, the norms and their gradients. Statistics are float32 where x has a half type.

#include <algorithm>
#include <cmath>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

Value Shifted(Value x, const Axes& axes) { return x - Reduce(Op::kReduceMax, x, axes); }

Value Softmax(Operands x, const Axes& axes) {
  const Value e = Exp(Shifted(x[0], axes));
  return e * (1 / Sum(e, axes));
}

Value LogSoftmax(Operands x, const Axes& axes) {
  const Value shifted = Shifted(x[0], axes);
  return shifted - Log(Sum(Exp(shifted), axes));
}

// (dy, y)
Value SoftmaxBackward(Operands x, const Axes& axes) {
  return (x[0] - Sum(x[0] * x[1], axes)) * x[1];
}
// (dy, y, scale)
Value SoftmaxGradExt(Operands x, const Axes& axes) { return SoftmaxBackward(x, axes) * x[2]; }
// (y, dy)
Value LogSoftmaxGrad(Operands x, const Axes& axes) { return x[1] - Exp(x[0]) * Sum(x[1], axes); }

template <Value (*kFormula)(Operands, const Axes&)>
OpDef OverAxes(std::string_view name, int operands) {
  const auto expand = [](Builder&, Operands x,
                         const Attributes& attributes) -> absl::StatusOr<Value> {
    ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
    return RoundOnce(x, [&](Operands wide) { return kFormula(wide, axes); });
  };
  return Composite(name, operands, FusionClass::kReduction, expand,
                   {{"axis", kInts, Shape{-1}, operands}});
}

absl::StatusOr<Value> SparseCrossEntropy(Builder& b, Operands x, const Attributes& attributes) {
  if (x[0].rank() != 2 || x[1].rank() != 1) return Invalid("takes [batch,classes] and [batch]");
  const Shape shape = x[0].shape();
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, {shape[0]}, x[1].shape()));
  // Looking the labels up checks their range.
  const Value classes = Positions(b, shape, 1);
  const Value is_label =
      Equal(Reshape(b.Add(Op::kGather, {classes, x[1]}), {shape[0], 1}), classes);
  return RoundOnce(x.first(1), [&](Operands logits) {
    const Value total =
        attributes.Bool("is_grad")
            ? Softmax(logits, {1}) - Cast(is_label, logits[0].dtype())
            : -Sum(Sum(Select(is_label, LogSoftmax(logits, {1}), 0), {1}, false), {0}, false);
    return total / Count(total, shape[0]);
  });
}

// (log probabilities [batch,classes,...], labels [batch,...][, a weight for each class])
absl::StatusOr<Value> NegativeLogLikelihood(Builder& b, Operands x, const Attributes& attributes) {
  const std::string& reduction = attributes.Text("reduction");
  if (reduction != "none" && reduction != "sum" && reduction != "mean") {
    return Invalid("reduction must be \"none\", \"sum\" or \"mean\"");
  }
  if (x[0].rank() < 2) return Invalid("needs an operand of rank 2 or more");
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x.first(1), kFloats));
  ABSL_RETURN_IF_ERROR(SharedDType({x[1]}, kIntegers).status());
  Shape shape = x[0].shape();
  const Dim classes = shape[1];
  shape.erase(shape.begin() + 1);
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, shape, x[1].shape()));

  Value labels = Cast(x[1], DType::kInt64), counts = b.Scalar(DType::kBool, 1);
  for (const Dim& ignored : attributes.Dims("ignore_index")) {
    counts = Apply(Op::kLogicalAnd, counts, Apply(Op::kNotEqual, labels, Count(labels, ignored)));
  }
  labels = Select(counts, labels, 0);
  Axes classes_last = AxisRange(0, x[0].rank());
  std::rotate(classes_last.begin() + 1, classes_last.begin() + 2, classes_last.end());
  const Value rows = b.Add(Op::kTranspose, {x[0]}, {{"perm", IntsAttribute(classes_last)}});
  const int rank = x[1].rank();
  const Value picked =
      Wide(b.Add(Op::kGather, {rows, labels}, {{"axis", rank}, {"batch_dims", rank}}));
  Value weights = Filled(picked, shape, 1);
  if (x.size() == 3) {
    ABSL_RETURN_IF_ERROR(CheckSameShape(b, x[2].shape(), {classes}));
    weights = Cast(b.Add(Op::kGather, {x[2], labels}), picked.dtype());
  }
  const Value losses = Select(counts, -picked * weights, 0);
  if (reduction == "none") return Cast(losses, dtype);
  const Value total = Sum(losses, AxisRange(0, rank), /*keep_dims=*/false);
  if (reduction == "sum") return Cast(total, dtype);
  return Cast(total / Sum(Select(counts, weights, 0), AxisRange(0, rank), false), dtype);
}

struct Moments {
  Value mean;
  Value centred;
  Value variance;
};

// The variance comes from centred values: the mean of squares would cancel.
Moments MomentsOf(Value x, const Axes& axes) {
  const Value mean = Mean(x, axes), centred = x - mean;
  return {mean, centred, Mean(centred * centred, axes)};
}

// The gradient of x from that of its normalised form, but for the factor 1 / deviation.
Value ThroughMoments(Value gradient, Value normal, const Axes& axes) {
  return gradient - Mean(gradient, axes) - normal * Mean(gradient * normal, axes);
}

absl::StatusOr<Axes> LayerAxes(Value x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const int begin, NormalAxis(attributes.Int("begin_norm_axis"), x.rank()));
  return AxisRange(begin, x.rank());
}

// A statistic of x, in the shape of a reduction that keeps its dimensions.
Value PerRow(Value statistic, Value x, const Axes& axes) {
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape[axis] = 1;
  return Reshape(statistic, std::move(shape));
}

absl::StatusOr<Value> LayerNorm(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, LayerAxes(x[0], attributes));
  for (const int i : {1, 2}) ABSL_RETURN_IF_ERROR(CheckBroadcast(b, x[i].shape(), x[0].shape()));
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const auto [mean, centred, variance] = MomentsOf(wide[0], axes);
  const Value y = centred * Rsqrt(variance + attributes.Real("epsilon")) * wide[1] + wide[2];
  return Tuple({Cast(y, x[0].dtype()), mean, variance});
}

// (x, gamma[, beta]) gives y, the mean and 1 / deviation.
absl::StatusOr<Value> LayerNormalization(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, LayerAxes(x[0], attributes));
  for (const Value v : x.subspan(1))
    ABSL_RETURN_IF_ERROR(CheckBroadcast(b, v.shape(), x[0].shape()));
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const auto [mean, centred, variance] = MomentsOf(wide[0], axes);
  const Value scale = Rsqrt(variance + attributes.Real("epsilon")), y = centred * scale * wide[1];
  return Tuple({Cast(x.size() == 3 ? y + wide[2] : y, x[0].dtype()), mean, scale});
}

// (x [batch,channels,...], gamma, beta) gives y, and each group's mean and 1 / deviation.
absl::StatusOr<Value> GroupNormalization(Builder& b, Operands x, const Attributes& attributes) {
  if (x[0].rank() < 2) return Invalid("needs an operand of rank 2 or more");
  const Shape &given = attributes.Dims("groups"), shape = x[0].shape();
  if (given.size() != 1 || given[0] == 0) return Invalid("groups must be one size above zero");
  for (const int i : {1, 2}) ABSL_RETURN_IF_ERROR(CheckSameShape(b, x[i].shape(), {shape[1]}));
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Dim& groups = given[0];
  const Dim members = FloorDiv(shape[1], groups);
  b.RequireEqual(groups * members, shape[1]);
  const Dim cells = ElementsAlong(x[0], AxisRange(2, x[0].rank()));
  const auto [mean, centred, variance] =
      MomentsOf(Reshape(wide[0], {shape[0], groups, members, cells}), {2, 3});
  const Value scale = Rsqrt(variance + attributes.Real("epsilon"));
  const Shape per_channel = {groups, members, 1}, per_group = {shape[0], groups};
  const Value y = centred * scale * Reshape(wide[1], per_channel) + Reshape(wide[2], per_channel);
  return Tuple(
      {Reshape(Cast(y, x[0].dtype()), shape), Reshape(mean, per_group), Reshape(scale, per_group)});
}

absl::StatusOr<Value> Standardize(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  return RoundOnce(x, [&](Operands wide) {
    const auto [mean, centred, variance] = MomentsOf(wide[0], axes);
    return centred / (Sqrt(variance) + attributes.Real("epsilon"));
  });
}

// A vector of zeros stays zero.
absl::StatusOr<Value> LpNormalize(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  const int64_t p = attributes.Int("p");
  if (p != 1 && p != 2) return Invalid("p must be 1 or 2");
  return RoundOnce(x, [&](Operands wide) {
    const auto or_one = [](Value v) { return Select(Apply(Op::kNotEqual, v, 0), v, 1); };
    // Scaled, so that the sum neither overflows nor vanishes.
    const Value peak = Reduce(Op::kReduceMax, Abs(wide[0]), axes);
    const Value v = wide[0] / Select(Less(peak, INFINITY), or_one(peak), 1);
    return v / or_one(p == 1 ? Sum(Abs(v), axes) : Sqrt(Sum(v * v, axes)));
  });
}

// Divides by a power of the mean square over a window of channels, whose odd one comes last.
absl::StatusOr<Value> LocalResponseNorm(Builder&, Operands x, const Attributes& attributes) {
  constexpr int64_t kMaxWindow = 1024;
  if (x[0].rank() < 2) return Invalid("needs an operand of rank 2 or more");
  const int64_t size = attributes.Int("size");
  if (size < 1 || size > kMaxWindow)
    return Invalid("size must be from 1 to the limit of ", kMaxWindow);
  const Dim channels = x[0].shape()[1];
  return RoundOnce(x, [&](Operands wide) {
    const Value squares = Pad(wide[0] * wide[0], 1, (size - 1) / 2, size / 2, 0);
    Value sum = SliceAxis(squares, 1, 0, channels);
    for (int i = 1; i < size; ++i) sum = sum + SliceAxis(squares, 1, i, channels);
    const Value base = attributes.Real("bias") + attributes.Real("alpha") / size * sum;
    return wide[0] * Apply(Op::kPow, base, -attributes.Real("beta"));
  });
}

// (x, dy, variance, mean, gamma)
absl::StatusOr<Value> LayerNormGrad(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, x[0].shape(), x[1].shape()));
  ABSL_RETURN_IF_ERROR(CheckBroadcast(b, x[4].shape(), x[0].shape()));
  ABSL_ASSIGN_OR_RETURN(const Axes axes, LayerAxes(x[0], attributes));
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value dy = wide[1], scale = Rsqrt(PerRow(wide[2], x[0], axes) + attributes.Real("epsilon"));
  const Value normal = (wide[0] - PerRow(wide[3], x[0], axes)) * scale;
  return Tuple({Cast(ThroughMoments(dy * wide[4], normal, axes) * scale, x[0].dtype()),
                Cast(SumTo(dy * normal, x[4].shape()), x[4].dtype()),
                Cast(SumTo(dy, x[4].shape()), x[4].dtype())});
}

absl::StatusOr<Axes> GammaAxes(Builder& b, Value x, Value gamma) {
  ABSL_RETURN_IF_ERROR(CheckBroadcast(b, gamma.shape(), x.shape()));
  return AxisRange(x.rank() - gamma.rank(), x.rank());
}

absl::StatusOr<Value> RmsNorm(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, GammaAxes(b, x[0], x[1]));
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value scale = Rsqrt(Mean(wide[0] * wide[0], axes) + attributes.Real("epsilon"));
  return Tuple({Cast(wide[0] * scale * wide[1], x[0].dtype()), scale});
}

// (dy, x, 1 / root mean square, gamma)
absl::StatusOr<Value> RmsNormGrad(Builder& b, Operands x, const Attributes&) {
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, x[0].shape(), x[1].shape()));
  ABSL_ASSIGN_OR_RETURN(const Axes axes, GammaAxes(b, x[1], x[3]));
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x));
  const Value scale = PerRow(wide[2], x[1], axes), normal = wide[1] * scale;
  const Value gradient = wide[0] * wide[3];
  return Tuple({Cast((gradient - normal * Mean(gradient * normal, axes)) * scale, x[1].dtype()),
                Cast(SumTo(wide[0] * normal, x[3].shape()), x[3].dtype())});
}

struct Batch {
  Axes axes;
  // The operands, widened, and the per-channel ones shaped to broadcast.
  std::vector<Value> operands;
};

absl::StatusOr<Batch> ReadBatch(Operands x, int first_per_channel, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const int channel, ChannelAxis(x[0], attributes));
  Batch batch{AxisRange(0, x[0].rank())};
  std::erase(batch.axes, channel);
  ABSL_ASSIGN_OR_RETURN(batch.operands, Widened(x));
  for (Value& vector : absl::MakeSpan(batch.operands).subspan(first_per_channel)) {
    ABSL_ASSIGN_OR_RETURN(vector, Along(x[0], channel, vector));
  }
  return batch;
}

Value Like(Value vector, Value value) {
  return Cast(Reshape(value, vector.shape()), vector.dtype());
}

Value Blend(Value running, Value fresh, const Attributes& attributes) {
  const double momentum = attributes.Real("momentum");
  return (1 - momentum) * running + momentum * Reshape(fresh, running.shape());
}

// (x, scale, bias, mean, variance) gives y, scale, bias, and the mean and variance that y used.
absl::StatusOr<Value> BatchNorm(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Batch batch, ReadBatch(x, 1, attributes));
  const auto& [axes, wide] = batch;
  const bool training = attributes.Bool("is_training");
  const auto [mean, centred, variance] =
      training ? MomentsOf(wide[0], axes) : Moments{wide[3], wide[0] - wide[3], wide[4]};
  const Value y = centred * (Rsqrt(variance + attributes.Real("epsilon")) * wide[1]) + wide[2];
  const Value results =
      Tuple({Cast(y, x[0].dtype()), x[1], x[2], Like(x[3], mean), Like(x[4], variance)});
  if (!training) return results;

  const auto blend = [&](int running, Value fresh) {
    Apply(Op::kAssign, x[running], Like(x[running], Blend(wide[running], fresh, attributes)));
  };
  const Dim count = ElementsAlong(x[0], axes);
  blend(3, mean);
  blend(4, variance * (Count(variance, count) / Count(variance, Max(count - 1, 1))));
  return results;
}

// BatchNorm in training, as a function: it gives y and the next running mean and variance. That
// variance is the biased one.
absl::StatusOr<Value> BatchNormStep(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Batch batch, ReadBatch(x, 1, attributes));
  const auto& [axes, wide] = batch;
  const auto [mean, centred, variance] = MomentsOf(wide[0], axes);
  const Value y = centred * (Rsqrt(variance + attributes.Real("epsilon")) * wide[1]) + wide[2];
  return Tuple({Cast(y, x[0].dtype()), Like(x[3], Blend(wide[3], mean, attributes)),
                Like(x[4], Blend(wide[4], variance, attributes))});
}

// (dy, x, scale, mean, variance[, reserve])
absl::StatusOr<Value> BatchNormGrad(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, x[0].shape(), x[1].shape()));
  ABSL_ASSIGN_OR_RETURN(const Batch batch, ReadBatch(x.first(5), 2, attributes));
  const auto& [axes, wide] = batch;
  const Value dy = wide[0], scale = Rsqrt(wide[4] + attributes.Real("epsilon"));
  const Value normal = (wide[1] - wide[3]) * scale;
  const Value gradient = attributes.Bool("is_training") ? ThroughMoments(dy, normal, axes) : dy;
  return Tuple({Cast(gradient * (scale * wide[2]), x[1].dtype()),
                Like(x[2], Sum(dy * normal, axes)), Like(x[2], Sum(dy, axes))});
}

}  // namespace

std::vector<OpDef> NormalizationOps() {
  using enum FusionClass;
  OpDef batch_norm = Composite("BatchNorm", 5, kReduction, BatchNorm,
                               {{"is_training", kBool, false, 5},
                                {"epsilon", kReal, 1e-5, 6},
                                {"momentum", kReal, 0.1, 7},
                                {"format", kText, "NCHW", 8}});
  batch_norm.writes = [](const Attributes& attributes) { return attributes.Bool("is_training"); };
  return {
      OverAxes<Softmax>("Softmax", 1),
      OverAxes<LogSoftmax>("LogSoftmax", 1),
      OverAxes<SoftmaxBackward>("SoftmaxBackward", 2),
      OverAxes<SoftmaxGradExt>("SoftmaxGradExt", 3),
      OverAxes<LogSoftmaxGrad>("LogSoftmaxGrad", 2),
      Composite("SparseSoftmaxCrossEntropyWithLogits", 2, kReduction, SparseCrossEntropy,
                {{"is_grad", kBool, false}}),
      Composite("LayerNorm", 3, kReduction, LayerNorm,
                {{"begin_norm_axis", kInt, 1, 3},
                 {"begin_params_axis", kInt, 1, 4},
                 {"epsilon", kReal, 1e-7, 5}}),
      Composite("LayerNormGrad", 5, kReduction, LayerNormGrad,
                {{"begin_norm_axis", kInt, 1, 5},
                 {"begin_params_axis", kInt, 1, 6},
                 {"epsilon", kReal, 1e-12}}),
      Composite("RmsNorm", 2, kReduction, RmsNorm, {{"epsilon", kReal, 1e-6, 2}}),
      Composite("RmsNormGrad", 4, kReduction, RmsNormGrad),
      Composite("NegativeLogLikelihood", {2, 3}, kReduction, NegativeLogLikelihood,
                {{"reduction", kText, "mean"}, {"ignore_index", kInts, Shape()}}),
      Composite("LayerNormalization", {2, 3}, kReduction, LayerNormalization,
                {{"begin_norm_axis", kInt, -1}, {"epsilon", kReal, 1e-5}}),
      Composite("GroupNormalization", 3, kReduction, GroupNormalization,
                {{"groups", kDims}, {"epsilon", kReal, 1e-5}}),
      Composite("Standardize", 1, kReduction, Standardize,
                {{"axis", kInts, Shape()}, {"epsilon", kReal, 1e-9}}),
      Composite("LpNormalize", 1, kReduction, LpNormalize,
                {{"axis", kInts, Shape{-1}}, {"p", kInt, 2}}),
      Composite(
          "LocalResponseNorm", 1, kMovement, LocalResponseNorm,
          {{"size", kInt}, {"alpha", kReal, 1e-4}, {"beta", kReal, 0.75}, {"bias", kReal, 1.0}}),
      Composite("BatchNormStep", 5, kReduction, BatchNormStep,
                {{"epsilon", kReal, 1e-5}, {"momentum", kReal, 0.1}, {"format", kText, "NCHW"}}),
      batch_norm,
      Composite("BatchNormGrad", {5, 6}, kReduction, BatchNormGrad,
                {{"is_training", kBool, false, 6},
                 {"epsilon", kReal, 1e-5, 7},
                 {"format", kText, "NCHW", 8}}),
  };
}

}  // namespace kiln::ops
