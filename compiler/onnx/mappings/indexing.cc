// Ops that pick, replace or add elements by their positions.

#include <cstdint>
#include <limits>
#include <string>

#include "compiler/onnx/mappings/mapping.h"

namespace kiln::onnx_import {
namespace {

// What a size is if no symbol is zero. Such facts are only used where a launch checks them.
Dim UnlessEmpty(const Dim& size) {
  return size.Substitute([](std::string_view symbol) { return Dim::Symbol(symbol) + 1; });
}

// StridedSlice counts only negative numbers from the end, and no expressions.
Dim SliceBound(Builder& b, const Dim& bound, const Dim& extent) {
  if (bound.is_constant() || bound.IsProvablyNonNegative()) return bound;
  Dim position = bound;
  if (const Dim usual = UnlessEmpty(bound); usual.IsProvablyNonNegative()) {
    b.RequireAtMost(0, bound);
  } else if ((-1 - usual).IsProvablyNonNegative()) {
    b.RequireAtMost(bound, -1);
    position = bound + extent;
  } else {
    position = bound + extent * Min(Max(0 - bound, 0), 1);
  }
  const bool before_start = position.is_constant() && position.constant() < 0;
  return before_start ? std::numeric_limits<int64_t>::min() : position;
}

absl::StatusOr<Value> Slice(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto starts, call.List("starts", 1));
  ABSL_ASSIGN_OR_RETURN(const auto ends, call.List("ends", 2));
  ABSL_ASSIGN_OR_RETURN(const auto axes, call.Numbers("axes", 3));
  ABSL_ASSIGN_OR_RETURN(const auto steps, call.Numbers("steps", 4));
  if (!starts || !ends || ends->size() != starts->size() ||
      (axes && axes->size() != starts->size()) || (steps && steps->size() != starts->size())) {
    return Invalid("starts, ends, axes and steps must have one entry for each axis that they cut");
  }
  Builder& b = call.builder();
  const Shape from = call[0].shape();
  Shape begin(from.size(), 0), end = from, strides(from.size(), 1);
  for (size_t i = 0; i < starts->size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const int axis, ops::NormalAxis(axes ? (*axes)[i] : i, from.size()));
    begin[axis] = SliceBound(b, (*starts)[i], from[axis]);
    end[axis] = SliceBound(b, (*ends)[i], from[axis]);
    strides[axis] = steps ? (*steps)[i] : 1;
  }
  const Value cut =
      call.Add("StridedSlice", {call[0]}, {{"begin", begin}, {"end", end}, {"strides", strides}});
  // The likes of x[:, -1:] must broadcast, which only a literal 1 does.
  Shape shape = cut.shape();
  for (Dim& size : shape) {
    if (UnlessEmpty(size) == 1) size = b.RequireEqual(size, 1);
  }
  return Reshape(cut, shape);
}

bool HasNoNegatives(const Tensor* indices) {
  if (indices == nullptr) return false;
  for (int64_t i = 0; i < indices->elements(); ++i) {
    if (indices->GetInteger(i) < 0) return false;
  }
  return true;
}

absl::StatusOr<Value> Gather(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const int axis, ops::NormalAxis(call.Int("axis", 0), call[0].rank()));
  const Tensor* literal = call.Literal(1);
  Shape size = call[0].shape();
  if (literal != nullptr && call[1].rank() == 0 && IsInteger(literal->dtype())) {
    // One fixed position is a view.
    const int64_t index = literal->GetInteger(0);
    Shape begin(size.size(), 0);
    begin[axis] = index < 0 ? size[axis] + index : index;
    size[axis] = 1;
    const Value cut = call.Add("Slice", {call[0]}, {{"begin", begin}, {"size", size}});
    size.erase(size.begin() + axis);
    return Reshape(cut, size);
  }
  const Value indices = HasNoNegatives(literal)
                            ? call[1]
                            : call.Add("WrapIndices", {call[1]}, {{"size", Shape{size[axis]}}});
  return call.Add("Gather", {call[0], indices}, {{"axis", axis}});
}

Value GatherElements(Call& call) {
  return call.Add("GatherD", call.inputs(), {{"axis", call.Int("axis", 0)}});
}

Value GatherNd(Call& call) {
  return call.Add("TensorGather", call.inputs(),
                  {{"batch_dims", call.Int("batch_dims", 0)}, {"from_end", true}});
}

std::string ScatterReduction(Call& call) {
  const std::string reduction = call.Text("reduction", "none");
  return reduction == "none" ? "overwrite" : reduction;
}

Value ScatterElements(Call& call) {
  return call.Add("ScatterElements", call.inputs(),
                  {{"axis", call.Int("axis", 0)}, {"reduction", ScatterReduction(call)}});
}

Value ScatterNd(Call& call) {
  return call.Add("TensorScatter", call.inputs(),
                  {{"reduction", ScatterReduction(call)}, {"from_end", true}});
}

absl::StatusOr<Value> OneHot(Call& call) {
  const Tensor* literal = call.Literal(1);
  const bool is_number = literal != nullptr && literal->elements() == 1;
  ABSL_ASSIGN_OR_RETURN(const Dim depth, is_number ? Dim(literal->GetInteger(0)) : call.Size(1));
  Value indices = Cast(call[0], DType::kInt64);
  if (call.opset() >= 11) indices = call.Add("WrapIndices", {indices}, {{"size", Shape{depth}}});
  const Value off_and_on = call.Add("Split", {Reshape(call[2], {2})}, {{"output_num", 2}});
  return call.Add("OneHot", {indices, Element(off_and_on, 1), Element(off_and_on, 0)},
                  {{"depth", Shape{depth}}, {"axis", call.Int("axis", -1)}});
}

absl::StatusOr<Value> Pad(Call& call) {
  const int rank = call[0].rank();
  ABSL_ASSIGN_OR_RETURN(const auto pads, call.List("pads", 1));
  ABSL_ASSIGN_OR_RETURN(const auto axes, call.Numbers("axes", 3));
  const size_t count = axes ? axes->size() : rank;
  if (!pads || pads->size() != 2 * count) return Invalid("pads must have ", 2 * count, " entries");
  Shape head(rank, 0), tail(rank, 0);
  for (size_t i = 0; i < count; ++i) {
    ABSL_ASSIGN_OR_RETURN(const int axis, ops::NormalAxis(axes ? (*axes)[i] : i, rank));
    head[axis] = (*pads)[i];
    tail[axis] = (*pads)[count + i];
  }
  const std::string mode = call.Text("mode", "constant");
  const double number = call.Real("value", 0);
  std::vector<Value> operands = {call[0]};
  if (mode == "constant") {
    const bool given = call.Has(2) && ElementCount(call[2].shape()) != 0;
    operands.push_back(given ? Reshape(call[2], {})
                             : call.builder().Scalar(call[0].dtype(), number));
  }
  return call.Add("Pad", operands, {{"head", head}, {"tail", tail}, {"mode", mode}});
}

}  // namespace

std::vector<Mapping> IndexingMappings() {
  return {
      {"Slice", {1, 5}, Slice},
      {"Gather", 2, Gather},
      {"GatherElements", 2, GatherElements},
      {"GatherND", 2, GatherNd},
      {"Scatter", 3, ScatterElements},
      {"ScatterElements", 3, ScatterElements},
      {"ScatterND", 3, ScatterNd},
      {"OneHot", 3, OneHot},
      {"Pad", {1, 4}, Pad},
  };
}

}  // namespace kiln::onnx_import
