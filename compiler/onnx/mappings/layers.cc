// Matrix products, attention and norms.

#include <cmath>
#include <string>

#include "compiler/frontend/sizes.h"
#include "compiler/onnx/element_type.h"
#include "compiler/onnx/mappings/mapping.h"

namespace kiln::onnx_import {
namespace {

constexpr float kEpsilon = 1e-5F;

Value Gemm(Call& call) {
  return call.Add("Gemm", call.inputs(),
                  {{"alpha", call.Real("alpha", 1)},
                   {"beta", call.Real("beta", 1)},
                   {"transpose_a", call.Flag("transA")},
                   {"transpose_b", call.Flag("transB")}});
}

Value Einsum(Call& call) {
  return call.Add("Einsum", call.inputs(), {{"equation", call.Text("equation", "?")}});
}

Value SwapMiddleAxes(Value x) {
  return x.builder->Add(Op::kTranspose, {x}, {{"perm", Shape{0, 2, 1, 3}}});
}

// [batch,length,heads*width] as [batch,heads,length,width], which a tensor of rank 4 is already.
absl::StatusOr<Value> SplitHeads(Value x, int64_t heads) {
  if (x.rank() == 4) return x;
  if (x.rank() != 3 || heads < 1) return Invalid("needs rank 4, or rank 3 and the number of heads");
  const Shape shape = x.shape();
  const Value split =
      SwapMiddleAxes(Reshape(x, {shape[0], shape[1], heads, FloorDiv(shape[2], heads)}));
  if (!split.ok()) return x.builder->status();
  return split;
}

Value JoinHeadsLike(Value like, Value x) {
  if (like.rank() == 4) return x;
  return x.builder->Add("FlattenExt", {SwapMiddleAxes(x)}, {{"start_dim", 2}});
}

// From opset 24, a mask may end before the keys do, and hides those that it does not reach.
Value ReachingAllKeys(Call& call, Value mask, const Dim& keys) {
  if (call.opset() < 24 || mask.rank() == 0 || mask.shape().back() == keys) return mask;
  Shape tail(mask.rank(), 0);
  tail.back() = keys - mask.shape().back();
  if (IsInteger(mask.dtype())) mask = Cast(mask, call[0].dtype());
  return call.Add("PadAkg", {mask},
                  {{"head", Shape(tail.size(), 0)},
                   {"tail", tail},
                   {"pad_val", mask.dtype() == DType::kBool ? 0.0 : -double{INFINITY}}});
}

std::vector<Value> AttentionMasks(Call& call, const Dim& queries, const Dim& keys,
                                  const Dim& past) {
  constexpr int kMask = 3, kLengths = 6;
  std::vector<Value> masks;
  if (call.Has(kMask)) masks.push_back(ReachingAllKeys(call, call[kMask], keys));
  Value first_query = SizeScalar(call.builder(), past);
  if (call.Has(kLengths)) {
    const Value lengths = Reshape(call[kLengths], {ElementCount(call[kLengths].shape()), 1, 1});
    masks.push_back(call.Add("LengthMask", {lengths}, {{"size", Shape{keys}}}));
    first_query =
        call.Add("ExpandDims", {lengths}, {{"axis", -1}}) - SizeScalar(call.builder(), queries);
  }
  const int64_t below = call.Int("left_window_size", -1), right = call.Int("right_window_size", -1);
  const int64_t above = call.Flag("is_causal") ? 0 : right;
  if (below >= 0 || above >= 0) {
    masks.push_back(
        call.Add("BandMask", {first_query},
                 {{"shape", Shape{queries, keys}}, {"below", below}, {"above", above}}));
  }
  return masks;
}

absl::StatusOr<Value> Attention(Call& call) {
  constexpr int kPastKey = 4, kPastValue = 5;
  // The composite computes in float32 or wider.
  call.Ignore("softmax_precision");
  const int64_t stage = call.Int("qk_matmul_output_mode", 0),
                kv_heads = call.Int("kv_num_heads", 0);
  if (stage < 0 || stage > 3) return Invalid("qk_matmul_output_mode must be from 0 to 3");
  if (call.Has(kPastKey) != call.Has(kPastValue))
    return Invalid("needs both past keys and past values, or neither");
  ABSL_ASSIGN_OR_RETURN(const Value q, SplitHeads(call[0], call.Int("q_num_heads", 0)));
  ABSL_ASSIGN_OR_RETURN(Value k, SplitHeads(call[1], kv_heads));
  ABSL_ASSIGN_OR_RETURN(Value v, SplitHeads(call[2], kv_heads));
  const Dim new_keys = k.shape()[2];
  if (call.Has(kPastKey)) {
    k = call.Add("Concat", {call[kPastKey], k}, {{"axis", 2}});
    v = call.Add("Concat", {call[kPastValue], v}, {{"axis", 2}});
    if (!v.ok()) return v;
  }
  const Dim keys = k.shape()[2];
  std::vector<Value> operands = AttentionMasks(call, q.shape()[2], keys, keys - new_keys);
  operands.insert(operands.begin(), {q, k, v});
  const Value results =
      call.Add("Attention", operands,
               {{"scale", call.Real("scale", NAN)}, {"softcap", call.Real("softcap", 0)}});
  return call.Add("MakeTuple",
                  {JoinHeadsLike(call[0], Element(results, 0)), k, v, Element(results, 1 + stage)});
}

absl::StatusOr<Value> RotaryEmbedding(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Value x, SplitHeads(call[0], call.Int("num_heads", 0)));
  std::vector<Value> operands = {x};
  const int64_t given = call.Int("rotary_embedding_dim", 0);
  for (Value table : {call[1], call[2]}) {
    if (call.Has(3)) table = call.Add("Gather", {table, call[3]});
    if (table.rank() != 3)
      return Invalid("the caches must give angles for each batch and position");
    call.builder().RequireEqual(table.shape()[2], FloorDiv(given != 0 ? given : x.shape()[3], 2));
    operands.push_back(call.Add("ExpandDims", {table}, {{"axis", 1}}));
  }
  return JoinHeadsLike(
      call[0], call.Add("RotaryEmbedding", operands, {{"interleaved", call.Flag("interleaved")}}));
}

absl::StatusOr<Value> LayerNormalization(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const DType statistics,
                        ElementType(call.Int("stash_type", DataType(DType::kFloat32))));
  const Value results = call.Add(
      "LayerNormalization", call.inputs(),
      {{"begin_norm_axis", call.Int("axis", -1)}, {"epsilon", call.Real("epsilon", kEpsilon)}});
  return call.Add("MakeTuple", {Element(results, 0), Cast(Element(results, 1), statistics),
                                Cast(Element(results, 2), statistics)});
}

// RmsNorm takes its axes from the rank of the scale.
absl::StatusOr<Value> RmsNormalization(Call& call) {
  call.Ignore("stash_type");
  ABSL_ASSIGN_OR_RETURN(const int axis, ops::NormalAxis(call.Int("axis", -1), call[0].rank()));
  Shape shape = call[1].shape();
  shape.insert(shape.begin(), call[0].rank(), 1);
  shape.erase(shape.begin(), shape.end() - (call[0].rank() - axis));
  const Value results = call.Add("RmsNorm", {call[0], Reshape(call[1], shape)},
                                 {{"epsilon", call.Real("epsilon", kEpsilon)}});
  return Cast(Element(results, 0), call[1].dtype());
}

Value InGroups(Call& call, Value x, const Dim& groups) {
  return Element(call.Add("GroupNormalization", {x, call[1], call[2]},
                          {{"groups", Shape{groups}}, {"epsilon", call.Real("epsilon", kEpsilon)}}),
                 0);
}

absl::StatusOr<Value> GroupNormalization(Call& call) {
  call.Ignore("stash_type");
  const Dim groups = call.Int("num_groups", 0);
  const Shape shape = call[0].shape();
  if (shape.size() < 2) return Invalid("needs an input of rank 2 or more");
  if (call.opset() >= 21) return InGroups(call, call[0], groups);
  // At first, the op had a scale and a bias for each group.
  const Dim members = FloorDiv(ElementCount(std::span(shape).subspan(1)), groups);
  return Reshape(InGroups(call, Reshape(call[0], {shape[0], groups, members}), groups), shape);
}

Value InstanceNormalization(Call& call) {
  return InGroups(call, call[0], ElementCount(call[1].shape()));
}

absl::StatusOr<Value> BatchNormalization(Call& call) {
  const Shape shape = call[0].shape();
  if (shape.empty()) return Invalid("needs an input of rank 1 or more");
  std::vector<Value> x = call.inputs();
  if (!call.Flag("spatial", true) || shape.size() == 1) {
    // Each element of a sample is a channel.
    const Dim channels = ElementCount(std::span(shape).subspan(1));
    x[0] = Reshape(x[0], {shape[0], channels});
    for (size_t i = 1; i < x.size(); ++i) x[i] = Reshape(x[i], {channels});
  }
  const Attributes attributes = {{"epsilon", call.Real("epsilon", kEpsilon)},
                                 {"momentum", 1 - call.Real("momentum", 0.9F)}};
  if (!call.Flag("training_mode", call.opset() < 14 && call.output_count() > 1)) {
    return Reshape(Element(call.Add("BatchNorm", x, attributes), 0), shape);
  }
  const Value results = call.Add("BatchNormStep", x, attributes);
  return call.Add("MakeTuple", {Reshape(Element(results, 0), shape),
                                Reshape(Element(results, 1), call[3].shape()),
                                Reshape(Element(results, 2), call[4].shape())});
}

Value MeanVarianceNormalization(Call& call) {
  return call.Add("Standardize", {call[0]},
                  {{"axis", IntsAttribute(call.Ints("axes", {0, 2, 3}))},
                   {"epsilon", call.Real("epsilon", 1e-9F)}});
}

Value LpNormalization(Call& call) {
  return call.Add("LpNormalize", {call[0]},
                  {{"axis", call.Int("axis", -1)}, {"p", call.Int("p", 2)}});
}

Value Lrn(Call& call) {
  return call.Add("LocalResponseNorm", {call[0]},
                  {{"size", call.Int("size", 0)},
                   {"alpha", call.Real("alpha", 1e-4F)},
                   {"beta", call.Real("beta", 0.75)},
                   {"bias", call.Real("bias", 1)}});
}

}  // namespace

std::vector<Mapping> LayerMappings() {
  return {
      Same("MatMul", 2, "MatMulExt"),
      {"Gemm", {2, 3}, Gemm},
      {"Einsum", {1, Arity::kAny}, Einsum},
      {"Attention", {3, 7}, Attention},
      {"RotaryEmbedding", {3, 4}, RotaryEmbedding},
      {"LayerNormalization", {2, 3}, LayerNormalization},
      {"RMSNormalization", 2, RmsNormalization},
      {"GroupNormalization", 3, GroupNormalization},
      {"InstanceNormalization", 3, InstanceNormalization},
      {"BatchNormalization", 5, BatchNormalization},
      {"MeanVarianceNormalization", 1, MeanVarianceNormalization},
      {"LpNormalization", 1, LpNormalization},
      {"LRN", 1, Lrn},
  };
}

}  // namespace kiln::onnx_import
