// Ops that make tensors from constants and sizes, or that rearrange them.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

#include "compiler/frontend/sizes.h"
#include "compiler/onnx/element_type.h"
#include "compiler/onnx/mappings/mapping.h"

namespace kiln::onnx_import {
namespace {

absl::StatusOr<Value> Constant(Call& call) {
  Builder& b = call.builder();
  for (const char* name : {"value", "value_floats"}) {
    if (const auto tensor = call.Find<Value>(name)) return *tensor;
  }
  if (const auto real = call.Find<double>("value_float")) return b.Scalar(DType::kFloat32, *real);
  if (const auto integer = call.Find<int64_t>("value_int")) return SizeScalar(b, *integer);
  if (const auto integers = call.Find<std::vector<int64_t>>("value_ints")) {
    return SizeVector(b, Shape(integers->begin(), integers->end()));
  }
  return Invalid("needs a value that is numbers");
}

absl::StatusOr<Value> ConstantOfShape(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Shape shape, call.Sizes(0));
  const std::optional<Value> value = call.Find<Value>("value");
  return BroadcastTo(value ? Reshape(*value, {}) : call.builder().Scalar(DType::kFloat32, 0),
                     shape);
}

absl::StatusOr<Value> EyeLike(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype,
                        ElementType(call.Int("dtype", DataType(call[0].dtype()))));
  return Cast(call.Add("BandMask", {SizeScalar(call.builder(), call.Int("k", 0))},
                       {{"shape", call[0].shape()}, {"below", 0}, {"above", 0}}),
              dtype);
}

absl::StatusOr<Dim> RangeSize(Call& call) {
  const auto is_real = [&](int input) {
    const Tensor* literal = call.Literal(input);
    return literal != nullptr && IsFloat(literal->dtype()) && literal->elements() == 1;
  };
  if (is_real(0) && is_real(1) && is_real(2)) {
    const auto real = [&](int input) { return call.Literal(input)->GetReal(0); };
    const double size = std::ceil((real(1) - real(0)) / real(2));
    if (real(2) == 0 || !(size < 0x1p62)) return Invalid("the range has no end");
    return static_cast<int64_t>(std::max(size, 0.0));
  }
  ABSL_ASSIGN_OR_RETURN(const Dim start, call.Size(0));
  ABSL_ASSIGN_OR_RETURN(const Dim limit, call.Size(1));
  ABSL_ASSIGN_OR_RETURN(const Dim delta, call.Size(2));
  const Dim sign = delta.is_constant() && delta.constant() < 0 ? -1 : 1;
  if (delta == 0) return Invalid("the range has no end");
  call.builder().RequireAtMost(1, delta * sign);
  return CeilDiv(Max((limit - start) * sign, 0), delta * sign);
}

absl::StatusOr<Value> Range(Call& call) {
  call.Ignore("stash_type");
  ABSL_ASSIGN_OR_RETURN(const Dim size, RangeSize(call));
  return call.Add("Arange", {call[0], call[2]}, {{"size", Shape{size}}});
}

Value MapShape(Call& call) {
  const Shape shape = call[0].shape();
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound(call.Int("start", 0)), end = bound(call.Int("end", rank));
  return SizeVector(call.builder(), {shape.begin() + start, shape.begin() + std::max(start, end)});
}

absl::StatusOr<Value> MapReshape(Call& call) {
  ABSL_ASSIGN_OR_RETURN(Shape shape, call.Sizes(1));
  const Shape from = call[0].shape();
  const bool zero_copies = !call.Flag("allowzero");
  for (size_t axis = 0; zero_copies && axis < shape.size(); ++axis) {
    if (shape[axis] != 0) continue;
    if (axis >= from.size()) return Invalid("a 0 copies axis ", axis, " of ", ToString(from));
    shape[axis] = from[axis];
  }
  return Reshape(call[0], shape);
}

absl::StatusOr<Value> Flatten(Call& call) {
  const Shape shape = call[0].shape();
  int64_t axis = call.Int("axis", 1);
  if (axis != std::ssize(shape)) {
    ABSL_ASSIGN_OR_RETURN(axis, ops::NormalAxis(axis, shape.size()));
  }
  const std::span<const Dim> sizes = shape;
  return Reshape(call[0], {ElementCount(sizes.first(axis)), ElementCount(sizes.subspan(axis))});
}

absl::StatusOr<Value> Squeeze(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto axes, call.Numbers("axes", 1));
  if (axes && axes->empty() && call.Has(1)) return call[0];
  if (axes && !axes->empty())
    return call.Add("Squeeze", {call[0]}, {{"axis", IntsAttribute(*axes)}});
  // The rank cannot depend on the launch.
  for (const Dim& size : call[0].shape()) {
    if (!size.is_constant()) call.builder().RequireAtMost(2, size);
  }
  return call.Add("Squeeze", {call[0]});
}

absl::StatusOr<Value> Unsqueeze(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto axes, call.Numbers("axes", 1));
  if (!axes) return Invalid("needs axes");
  return call.Add("ExpandDims", {call[0]}, {{"axis", IntsAttribute(*axes)}});
}

Value Permuted(Value x, const std::vector<int64_t>& perm) {
  return x.builder->Add(Op::kTranspose, {x}, {{"perm", IntsAttribute(perm)}});
}

Value Transpose(Call& call) {
  std::vector<int64_t> reversed(call[0].rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return Permuted(call[0], call.Ints("perm", reversed));
}

absl::StatusOr<Value> Expand(Call& call) {
  ABSL_ASSIGN_OR_RETURN(Shape shape, call.Sizes(1));
  ABSL_ASSIGN_OR_RETURN(shape, ops::BroadcastShapes(call.builder(), shape, call[0].shape()));
  return BroadcastTo(call[0], shape);
}

absl::StatusOr<Value> Tile(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Shape repeats, call.Sizes(1));
  if (std::ssize(repeats) != call[0].rank()) return Invalid("needs a repeat for each axis");
  return call.Add("Tile", {call[0]}, {{"multiples", repeats}});
}

absl::StatusOr<Value> Concat(Call& call) {
  const std::optional<int64_t> axis = call.Find<int64_t>("axis");
  if (!axis) return Invalid("needs an axis");
  // PyTorch lets an empty vector join tensors of any rank.
  std::vector<Value> pieces = call.inputs();
  std::erase_if(pieces, [](Value piece) { return piece.shape() == Shape{0}; });
  return pieces.empty() ? call[0] : call.Add("Concat", pieces, {{"axis", *axis}});
}

absl::StatusOr<Value> Split(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const int axis, ops::NormalAxis(call.Int("axis", 0), call[0].rank()));
  ABSL_ASSIGN_OR_RETURN(std::optional<Shape> sizes, call.List("split", 1));
  const int count = call.output_count();
  if (count == 0 || call.Int("num_outputs", count) != count ||
      (sizes && std::ssize(*sizes) != count)) {
    return Invalid("the number of pieces must be that of the outputs, ", count);
  }
  if (!sizes) {
    const Dim whole = call[0].shape()[axis];
    sizes = Shape(count, CeilDiv(whole, count));
    if (call.opset() >= 18) sizes->back() = whole - sizes->back() * (count - 1);
  }
  return call.Add("SplitWithSize", {call[0]}, {{"sizes", *sizes}, {"axis", axis}});
}

// DCR puts the block's cell before the channel in the depth, and CRD after it.
template <bool kToSpace>
absl::StatusOr<Value> MoveBlocks(Call& call) {
  const Shape x = call[0].shape();
  const Dim side = call.Int("blocksize", 0);
  const std::string mode = call.Text("mode", "DCR");
  if (x.size() != 4 || side.constant() < 1) return Invalid("needs rank 4 and a positive blocksize");
  if (mode != "DCR" && mode != "CRD") return Invalid("mode must be DCR or CRD");
  if (kToSpace) {
    const Dim channels = FloorDiv(x[1], side * side);
    const Value blocks = mode == "DCR"
                             ? Permuted(Reshape(call[0], {x[0], side, side, channels, x[2], x[3]}),
                                        {0, 3, 4, 1, 5, 2})
                             : Permuted(Reshape(call[0], {x[0], channels, side, side, x[2], x[3]}),
                                        {0, 1, 4, 2, 5, 3});
    return Reshape(blocks, {x[0], channels, x[2] * side, x[3] * side});
  }
  const Dim height = FloorDiv(x[2], side), width = FloorDiv(x[3], side);
  const Value blocks = Reshape(call[0], {x[0], x[1], height, side, width, side});
  return Reshape(
      mode == "DCR" ? Permuted(blocks, {0, 3, 5, 1, 2, 4}) : Permuted(blocks, {0, 1, 3, 5, 2, 4}),
      {x[0], x[1] * side * side, height, width});
}

Value Trilu(Call& call) {
  return call.Add("Trilu", {call[0], call.Has(1) ? call[1] : SizeScalar(call.builder(), 0)},
                  {{"upper", call.Flag("upper", true)}});
}

}  // namespace

std::vector<Mapping> ShapeMappings() {
  return {
      {"Constant", 0, Constant},
      {"ConstantOfShape", 1, ConstantOfShape},
      {"EyeLike", 1, EyeLike},
      {"Range", 3, Range},
      {"Shape", 1, MapShape},
      {"Size", 1,
       [](Call& call) { return SizeScalar(call.builder(), ElementCount(call[0].shape())); }},
      {"Reshape", 2, MapReshape},
      {"Flatten", 1, Flatten},
      {"Squeeze", {1, 2}, Squeeze},
      {"Unsqueeze", {1, 2}, Unsqueeze},
      {"Transpose", 1, Transpose},
      {"Expand", 2, Expand},
      {"Tile", 2, Tile},
      {"Concat", {1, Arity::kAny}, Concat},
      {"Split", {1, 2}, Split},
      {"DepthToSpace", 1, MoveBlocks<true>},
      {"SpaceToDepth", 1, MoveBlocks<false>},
      {"Trilu", {1, 2}, Trilu},
  };
}

}  // namespace kiln::onnx_import
