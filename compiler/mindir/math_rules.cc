// Arithmetic, activations, norms and products that the table has under another name or form.

#include <string>
#include <vector>

#include "compiler/ir/ops/formulas.h"
#include "compiler/mindir/call.h"
#include "compiler/mindir/item.h"
#include "compiler/mindir/rules.h"

namespace kiln::mindir {
namespace {

using enum Item::Mark;

// (x, number, alpha)
Item ReadWithNumber(Call& call) {
  const DType dtype = call.declared_dtype().value_or(call.x(0).dtype());
  return call.Add(call.target(), {Cast(call.x(0), dtype), Cast(call.x(1), dtype), call.x(2)});
}

Item ReadClamp(Call& call) {
  const bool has_min = !call.item(1).is(kNone), has_max = !call.item(2).is(kNone);
  std::vector<Value> x = {Cast(call.x(0), call.declared_dtype().value_or(call.x(0).dtype()))};
  if (has_min) x.push_back(call.x(1));
  if (has_max) x.push_back(call.x(2));
  return call.Add(call.target(), x, {{"has_min", has_min}, {"has_max", has_max}});
}

// Older releases write it into the gradients of real functions too.
Item ReadConjugate(Call& call) {
  if (call.x(0).dtype() == DType::kComplex64) return call.b().Fail("its operand must be real");
  return call.Add("Identity", {call.x(0)});
}

Item ReadSecond(Call& call) {
  call.Take("non_blocking");
  return call.x(1);
}

// The operand in the type that the option `dtype` asks for.
Item ReadConverted(Call& call) {
  const DType dtype = call.Dtype("dtype", call.declared_dtype().value_or(call.x(0).dtype()));
  return call.Add(call.target(), {Cast(call.x(0), dtype)});
}

Item ReadValueThenIndex(Call& call) {
  const Value both = call.Add(call.target(), call.values());
  return Item::Tuple({Element(both, 1), Element(both, 0)});
}

Item ReadCelu(Call& call) {
  const Value alpha = Cast(call.Take("alpha").AsValue(call.b()), call.x(0).dtype());
  return call.Add("CeLU", {call.x(0), alpha});
}

Item ReadSelu(Call& call) {
  return call.b().Add("ScaledElu", {call.x(0)},
                      {{"alpha", 1.6732632423543772}, {"scale", 1.0507009873554805}});
}

Item ReadGelu(Call& call) {
  const bool is_exact = call.Text("approximate", "NONE") == "NONE";
  return call.Add((is_exact ? "Exact" : "") + std::string(call.target()), call.values());
}

// The last operand is a slope.
Item ReadLeaky(Call& call) {
  std::vector<Value> x = call.values();
  if (!x.empty()) x.back() = Cast(x.back(), x[0].dtype());
  return call.Add(call.target(), x);
}

// Past a threshold of 20, the function is its operand to within a rounding of float32.
Item ReadSoftplus(Call& call) {
  if (call.Real("beta", 1) != 1 || call.Real("threshold", 20) < 20) {
    return call.b().Fail("its beta must be 1, and its threshold 20 or more");
  }
  return call.Add(call.target(), call.values());
}

// (x, weight, bias or None)
Item ReadDense(Call& call) {
  call.Take("has_bias");
  std::vector<Value> x = call.values();
  if (x.size() >= 2 && x[1].rank() == 2) return call.b().Add("Gemm", x, {{"transpose_b", true}});
  return call.b().Fail("its weight must be a matrix");
}

// An operand that is None stands for `number` everywhere.
Value OrFilled(Call& call, size_t index, const Shape& shape, double number) {
  return call.item(index).is(kNone) ? ops::Filled(call.x(0), shape, number) : call.x(index);
}

Item ReadLayerNorm(Call& call) {
  const Shape shape = call.Sizes("normalized_shape");
  return call.Add("LayerNormalization",
                  {call.x(0), OrFilled(call, 1, shape, 1), OrFilled(call, 2, shape, 0)},
                  {{"begin_norm_axis", call.x(0).rank() - std::ssize(shape)}});
}

// (dy, x, mean, 1 / deviation, gamma, beta). Gradients that are not wanted are never used.
Item ReadLayerNormGrad(Call& call) {
  call.Take("output_mask");
  call.item(5);
  const Shape shape = call.Sizes("normalized_shape");
  return call.Add("LayerNormalizationGrad",
                  {call.x(0), call.x(1), call.x(2), call.x(3), OrFilled(call, 4, shape, 1)},
                  {{"begin_norm_axis", call.x(0).rank() - std::ssize(shape)}});
}

Item ReadGroupNorm(Call& call) {
  if (call.x(0).rank() < 2) return call.b().Fail("needs an operand of rank 2 or more");
  const Shape channels = {call.x(0).shape()[1]};
  return call.Add("GroupNormalization",
                  {call.x(0), OrFilled(call, 1, channels, 1), OrFilled(call, 2, channels, 0)});
}

// (dy, x, mean, 1 / deviation, gamma): each group is a layer.
Item ReadGroupNormGrad(Call& call) {
  call.Take("wanted");
  const Shape shape = call.x(0).shape();
  if (shape.size() < 2) return call.b().Fail("needs an operand of rank 2 or more");
  const Dim groups = call.Size("groups"), members = FloorDiv(shape[1], groups);
  const Shape grouped = {shape[0], groups, members, ElementCount({shape.begin() + 2, shape.end()})};
  const Value gradients =
      call.b().Add("LayerNormalizationGrad",
                   {Reshape(call.x(0), grouped), Reshape(call.x(1), grouped), call.x(2), call.x(3),
                    Reshape(OrFilled(call, 4, {shape[1]}, 1), {groups, members, 1})},
                   {{"begin_norm_axis", 2}});
  return Item::Tuple({Reshape(Element(gradients, 0), shape),
                      Reshape(Element(gradients, 1), {shape[1]}),
                      Reshape(Element(gradients, 2), {shape[1]})});
}

// After `kTensors` operands come the weights of the elements and of the positive class.
template <int kTensors>
Item ReadBinaryCrossEntropy(Call& call) {
  std::vector<Value> x;
  for (int i = 0; i < kTensors + 2; ++i)
    x.push_back(i < kTensors ? call.x(i) : OrFilled(call, i, {}, 1));
  return call.Add(call.op(), x);
}

}  // namespace

std::vector<Rule> MathRules() {
  constexpr auto kInPlace = Rule::Effect::kInPlace;
  return {
      {"AddScalar", "", ReadWithNumber, "AddExt"},
      {"SubScalar", "", ReadWithNumber, "SubExt"},
      {"AddV2", "", ReadTableOp, "Add"},
      {"DivMods", "", ReadTableOp, "DivMod"},
      {"FloorDivScalar", "", ReadTableOp, "FloorDiv"},
      {"RemainderTensorScalar", "", ReadTableOp, "FloorMod"},
      {"RemainderTensorTensor", "", ReadTableOp, "FloorMod"},
      {"PowScalarTensor", "", ReadTableOp, "Pow"},
      {"EqScalar", "", ReadTableOp, "Equal"},
      {"NeScalar", "", ReadTableOp, "NotEqual"},
      {"GreaterEqualScalar", "", ReadTableOp, "GreaterEqual"},
      {"SelectV2", "", ReadTableOp, "Select"},
      {"Conj", "", ReadConjugate},
      {"Round", "_ decimals"},
      {"ClampScalar", "", ReadClamp},
      {"ClampTensor", "", ReadClamp},
      {"InplaceAddExt", "", ReadTableOp, "AddExt", kInPlace},
      {"InplaceSubExt", "", ReadTableOp, "SubExt", kInPlace},
      {"InplaceAddsExt", "", ReadWithNumber, "AddExt", kInPlace},
      {"InplaceSubScalar", "", ReadWithNumber, "SubExt", kInPlace},
      {"InplaceMul", "", ReadTableOp, "Mul", kInPlace},
      {"InplaceMuls", "", ReadTableOp, "Muls", kInPlace},
      {"InplaceDiv", "", ReadTableOp, "Div", kInPlace},
      {"InplaceDivs", "", ReadTableOp, "Divs", kInPlace},
      {"InplaceReLU", "", ReadTableOp, "ReLU", kInPlace},
      {"InplaceZero", "", ReadTableOp, "ZerosLike", kInPlace},
      {"InplaceCopy", "_ _ non_blocking", ReadSecond, "", kInPlace},
      {"InplaceFillScalar", "", ReadSecond, "", kInPlace},
      {"CumsumExt", "_ axis dtype", ReadConverted, "CumSum"},
      {"LogSoftmaxExt", "_ axis dtype", ReadConverted, "LogSoftmax"},
      {"LogSumExp", "", ReadTableOp, "ReduceLogSumExp"},
      {"MaxDim", "", ReadValueThenIndex, "ArgMaxWithValue"},
      {"MinDim", "", ReadValueThenIndex, "ArgMinWithValue"},
      {"Elu", "_ alpha", ReadTableOp, "ScaledElu"},
      {"EluExt", "_ alpha", ReadTableOp, "ScaledElu"},
      {"CeLU", "_ alpha", ReadCelu},
      {"SeLU", "", ReadSelu},
      {"HSigmoid", "", ReadTableOp, "HardSigmoid"},
      {"GeluExt", "_ approximate", ReadGelu, "GeLU"},
      {"GeluGradExt", "_ _ approximate", ReadGelu, "GeLUGrad"},
      {"LeakyReLUExt", "", ReadLeaky, "LeakyReLU"},
      {"LeakyReLUGradExt", "_ _ _ is_result", ReadLeaky, "LeakyReLUGrad"},
      {"SoftplusExt", "_ beta threshold", ReadSoftplus, "Softplus"},
      {"SoftplusGradExt", "_ _ beta threshold", ReadSoftplus, "SoftplusGrad"},
      {"Dense", "", ReadDense},
      {"LayerNormExt", "_ normalized_shape _ _ epsilon", ReadLayerNorm},
      {"LayerNormGradExt", "_ _ normalized_shape _ _ _ _ output_mask", ReadLayerNormGrad},
      {"GroupNorm", "_ groups _ _ epsilon", ReadGroupNorm},
      {"GroupNormGrad", "_ _ _ _ _ groups wanted wanted wanted", ReadGroupNormGrad},
      {"BCEWithLogitsLoss", "", ReadBinaryCrossEntropy<2>},
      {"BinaryCrossEntropyWithLogitsBackward", "", ReadBinaryCrossEntropy<3>},
  };
}

}  // namespace kiln::mindir
