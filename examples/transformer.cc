#include "examples/transformer.h"

#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/ir/builder.h"

namespace kiln {
namespace {

struct Weight {
  Value value, first_moment, second_moment;
};

// Each part keeps what its backward pass needs from its forward pass.
struct Linear {
  Weight weight, bias;
  Value input;
};

struct Norm {
  Weight gamma, beta;
  Value input, mean, variance;
};

struct Layer {
  Linear query, key, value, projection, widen, narrow;
  Norm attention_norm, output_norm;
  Value q, k, v, attention, widened, activated;
};

class StepBuilder {
 public:
  explicit StepBuilder(const TransformerSizes& sizes) : sizes_(sizes), b_("transformer_step") {}

  absl::StatusOr<Graph> Build() && {
    const int hidden = sizes_.hidden;
    const Value embeddings = Input("embeddings", {sizes_.batch, sizes_.sequence, hidden});
    const Value labels = Input("labels", {sizes_.batch, sizes_.sequence, sizes_.classes});
    mask_ = Input("mask", {sizes_.batch, 1, 1, sizes_.sequence});
    learning_rate_ = Input("learning_rate", {});
    beta_powers_ = {Input("beta1_power", {}), Input("beta2_power", {})};
    std::vector<Layer> layers;
    for (int i = 0; i < sizes_.layers; ++i) layers.push_back(NewLayer(absl::StrCat("layer", i)));
    Linear head = NewLinear("head", hidden, sizes_.classes);

    const Dim tokens = sizes_.batch * sizes_.sequence;
    Value x = Reshape(embeddings, {tokens, hidden});
    for (Layer& layer : layers) x = Forward(layer, x);
    const Value log_probabilities = b_.Add("LogSoftmax", {Forward(head, x)});
    const Value one_hot = Reshape(labels, {tokens, sizes_.classes});
    b_.Output(-b_.Add("ReduceSum", {log_probabilities * one_hot}), "loss");

    Value dx = Backward(head, b_.Add("Exp", {log_probabilities}) - one_hot);
    for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) dx = Backward(*layer, dx);
    return std::move(b_).Finish();
  }

 private:
  Value Input(std::string name, Shape shape) {
    return b_.Input(std::move(name), {DType::kFloat32, std::move(shape)});
  }

  Weight NewWeight(const std::string& name, const Shape& shape) {
    return {Input(name, shape), Input(name + ".m", shape), Input(name + ".v", shape)};
  }
  Linear NewLinear(const std::string& name, int from, int to) {
    return {NewWeight(name + ".weight", {from, to}), NewWeight(name + ".bias", {to})};
  }
  Norm NewNorm(const std::string& name) {
    return {NewWeight(name + ".gamma", {sizes_.hidden}),
            NewWeight(name + ".beta", {sizes_.hidden})};
  }
  Layer NewLayer(const std::string& name) {
    const int hidden = sizes_.hidden;
    return {.query = NewLinear(name + ".query", hidden, hidden),
            .key = NewLinear(name + ".key", hidden, hidden),
            .value = NewLinear(name + ".value", hidden, hidden),
            .projection = NewLinear(name + ".projection", hidden, hidden),
            .widen = NewLinear(name + ".widen", hidden, 4 * hidden),
            .narrow = NewLinear(name + ".narrow", 4 * hidden, hidden),
            .attention_norm = NewNorm(name + ".attention_norm"),
            .output_norm = NewNorm(name + ".output_norm")};
  }

  Value MatMul(Value a, Value b, bool transpose_a = false, bool transpose_b = false) {
    return b_.Add("MatMul", {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
  }
  Value SwapMiddle(Value x) { return b_.Add("Transpose", {x}, {{"perm", Shape{0, 2, 1, 3}}}); }
  Value SplitHeads(Value x) {
    return SwapMiddle(
        Reshape(x, {sizes_.batch, sizes_.sequence, sizes_.heads, sizes_.hidden / sizes_.heads}));
  }
  Value JoinHeads(Value x) {
    return Reshape(SwapMiddle(x), {sizes_.batch * sizes_.sequence, sizes_.hidden});
  }
  double AttentionScale() const { return std::sqrt(1.0 * sizes_.heads / sizes_.hidden); }

  // Adam's writes come in order, so a weight is stepped only after its last use.
  void Step(const Weight& weight, Value gradient) {
    const auto scalar = [&](double value) { return b_.Scalar(DType::kFloat32, value); };
    b_.Add("Adam",
           {weight.value, weight.first_moment, weight.second_moment, beta_powers_[0],
            beta_powers_[1], learning_rate_, scalar(0.9), scalar(0.999), scalar(1e-8), gradient});
  }

  Value Forward(Linear& linear, Value x) {
    linear.input = x;
    return b_.Add("BiasAdd", {MatMul(x, linear.weight.value), linear.bias.value});
  }
  Value Backward(const Linear& linear, Value dy) {
    const Value dx = MatMul(dy, linear.weight.value, false, true);
    Step(linear.weight, MatMul(linear.input, dy, true, false));
    Step(linear.bias, b_.Add("BiasAddGrad", {dy}));
    return dx;
  }

  Value Forward(Norm& norm, Value x) {
    const Value results = b_.Add("LayerNorm", {x, norm.gamma.value, norm.beta.value});
    norm.input = x;
    norm.mean = Element(results, 1);
    norm.variance = Element(results, 2);
    return Element(results, 0);
  }
  Value Backward(const Norm& norm, Value dy) {
    const Value gradients =
        b_.Add("LayerNormGrad", {norm.input, dy, norm.variance, norm.mean, norm.gamma.value});
    Step(norm.gamma, Element(gradients, 1));
    Step(norm.beta, Element(gradients, 2));
    return Element(gradients, 0);
  }

  Value Forward(Layer& layer, Value x) {
    layer.q = SplitHeads(Forward(layer.query, x));
    layer.k = SplitHeads(Forward(layer.key, x));
    layer.v = SplitHeads(Forward(layer.value, x));
    const Value scores = MatMul(layer.q, layer.k, false, true) * AttentionScale() + mask_;
    layer.attention = b_.Add("Softmax", {scores});
    const Value context = JoinHeads(MatMul(layer.attention, layer.v));
    x = Forward(layer.attention_norm, x + Forward(layer.projection, context));

    layer.widened = Forward(layer.widen, x);
    layer.activated = b_.Add("GeLU", {layer.widened});
    return Forward(layer.output_norm, x + Forward(layer.narrow, layer.activated));
  }
  Value Backward(const Layer& layer, Value dy) {
    dy = Backward(layer.output_norm, dy);
    const Value d_widened =
        b_.Add("GeLUGrad", {Backward(layer.narrow, dy), layer.widened, layer.activated});
    dy = Backward(layer.attention_norm, dy + Backward(layer.widen, d_widened));

    const Value d_context = SplitHeads(Backward(layer.projection, dy));
    const Value d_attention = MatMul(d_context, layer.v, false, true);
    const Value along = b_.Add("ReduceSum", {d_attention * layer.attention},
                               {{"axis", Shape{3}}, {"keep_dims", true}});
    const Value d_scores = (d_attention - along) * layer.attention * AttentionScale();
    const Value from_q = Backward(layer.query, JoinHeads(MatMul(d_scores, layer.k)));
    const Value from_k = Backward(layer.key, JoinHeads(MatMul(d_scores, layer.q, true, false)));
    const Value from_v =
        Backward(layer.value, JoinHeads(MatMul(layer.attention, d_context, true, false)));
    return dy + from_q + from_k + from_v;
  }

  const TransformerSizes sizes_;
  Builder b_;
  // Added to the attention scores: 0 for a token, and -inf for padding.
  Value mask_;
  Value learning_rate_;
  std::array<Value, 2> beta_powers_;
};

}  // namespace

absl::StatusOr<Graph> TransformerStep(const TransformerSizes& sizes) {
  return StepBuilder(sizes).Build();
}

}  // namespace kiln
