// Composites that reshape, repeat, pad and cut.

#include <algorithm>
#include <string>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

absl::StatusOr<Value> ExpandDims(Builder&, Operands x, const Attributes& attributes) {
  const Axes given = attributes.Ints("axis");
  if (given.empty()) return x[0];
  if (given.size() > kMaxRank) return Invalid("the rank is above the limit of ", kMaxRank);
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(given, x[0].rank() + given.size()));
  Shape shape = x[0].shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return Reshape(x[0], std::move(shape));
}

absl::StatusOr<Value> Squeeze(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Axes axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  Shape shape = x[0].shape();
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (shape[*axis] != 1 && attributes.Dims("axis").empty()) continue;
    b.RequireEqual(shape[*axis], 1);
    shape.erase(shape.begin() + *axis);
  }
  return Reshape(x[0], std::move(shape));
}

absl::StatusOr<Value> Flatten(Builder&, Operands x, const Attributes&) {
  if (x[0].rank() == 0) return Invalid("needs an operand of rank 1 or more");
  return Reshape(x[0], {x[0].shape()[0], ElementsAlong(x[0], AxisRange(1, x[0].rank()))});
}

absl::StatusOr<Value> Tile(Builder& b, Operands x, const Attributes& attributes) {
  Shape multiples = attributes.Dims("multiples"), from = x[0].shape();
  const size_t rank = std::max(multiples.size(), from.size());
  multiples.insert(multiples.begin(), rank - multiples.size(), 1);
  from.insert(from.begin(), rank - from.size(), 1);
  Shape split, repeated, result;
  for (size_t i = 0; i < rank; ++i) {
    b.RequireAtMost(0, multiples[i]);
    if (multiples[i] != 1 && from[i] != 1) {
      split.push_back(1);
      repeated.push_back(multiples[i]);
    }
    split.push_back(from[i]);
    repeated.push_back(from[i] == 1 ? multiples[i] : from[i]);
    result.push_back(multiples[i] * from[i]);
  }
  return Reshape(BroadcastTo(Reshape(x[0], split), repeated), result);
}

absl::StatusOr<Shape> Margins(Builder& b, Value x, const Attributes& attributes,
                              std::string_view name) {
  const Shape& margins = attributes.Dims(name);
  if (margins.size() != x.rank()) return Invalid(name, " must have ", x.rank(), " entries");
  for (const Dim& margin : margins) b.RequireAtMost(0, margin);
  return margins;
}

absl::StatusOr<Value> PadAkg(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Shape head, Margins(b, x[0], attributes, "head"));
  ABSL_ASSIGN_OR_RETURN(const Shape tail, Margins(b, x[0], attributes, "tail"));
  Value padded = x[0];
  for (int axis = x[0].rank() - 1; axis >= 0; --axis) {
    padded = Pad(padded, axis, head[axis], tail[axis], attributes.Real("pad_val"));
  }
  return padded;
}

Value PadWith(Value x, int axis, const Dim& head, const Dim& tail, Value fill) {
  std::vector<Value> pieces;
  for (const Dim& size : {head, tail}) {
    Shape shape = x.shape();
    shape[axis] = size;
    if (size != 0) pieces.push_back(BroadcastTo(fill, shape));
  }
  pieces.insert(pieces.begin() + (head != 0), x);
  return x.builder->Add(Op::kConcat, pieces, {{"axis", axis}});
}

// Margins that repeat x's own elements, however many times over.
Value PadFromInside(Value x, int axis, const Dim& head, const Dim& tail, std::string_view mode) {
  const Dim size = x.shape()[axis];
  Value from = Positions(*x.builder, {head + size + tail}, 0);
  from = from - Count(from, head);
  if (mode == "edge") from = Minimum(Maximum(from, 0), Count(from, size - 1));
  if (mode == "wrap") from = Apply(Op::kFloorMod, from, Count(from, size));
  if (mode == "reflect") {
    const Value period = Count(from, 2 * size - 2), phase = Apply(Op::kFloorMod, from, period);
    from = Minimum(phase, period - phase);
  }
  return x.builder->Add(Op::kGather, {x, from}, {{"axis", axis}});
}

// Negative margins are cut off first.
absl::StatusOr<Value> PadOrCrop(Builder&, Operands x, const Attributes& attributes) {
  const Shape &head = attributes.Dims("head"), &tail = attributes.Dims("tail");
  if (head.size() != x[0].rank() || tail.size() != x[0].rank()) {
    return Invalid("head and tail must have ", x[0].rank(), " entries each");
  }
  const std::string& mode = attributes.Text("mode");
  if (mode != "constant" && mode != "reflect" && mode != "edge" && mode != "wrap") {
    return Invalid("mode must be constant, reflect, edge or wrap");
  }
  ABSL_RETURN_IF_ERROR(SharedDType(x).status());
  const Value fill = x.size() == 2 ? Reshape(x[1], {}) : Term(0.0).Beside(x[0]);
  Value result = x[0];
  for (int axis = x[0].rank() - 1; axis >= 0 && result.ok(); --axis) {
    const Dim before = Max(head[axis], 0), after = Max(tail[axis], 0);
    const Dim kept = result.shape()[axis] + (head[axis] - before) + (tail[axis] - after);
    if ((-1 - kept).IsProvablyNonNegative()) {
      if (mode != "constant") return Invalid("crops more than axis ", axis, " has");
      Shape shape = result.shape();
      shape[axis] = kept + before + after;
      result = BroadcastTo(fill, shape);
      continue;
    }
    result = SliceAxis(result, axis, before - head[axis], kept);
    if (!result.ok() || (before == 0 && after == 0)) continue;
    result = mode == "constant" ? PadWith(result, axis, before, after, fill)
                                : PadFromInside(result, axis, before, after, mode);
  }
  return result;
}

absl::StatusOr<Value> UnPadAkg(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Shape tail, Margins(b, x[0], attributes, "tail"));
  Shape size = x[0].shape();
  for (size_t i = 0; i < size.size(); ++i) {
    b.RequireAtMost(tail[i], size[i]);
    size[i] = size[i] - tail[i];
  }
  return b.Add(Op::kSlice, x, {{"begin", Shape(size.size(), 0)}, {"size", size}});
}

// A bound of a Python slice as a position from `lowest` to `highest`.
Dim ClampBound(const Dim& bound, const Dim& extent, const Dim& lowest, const Dim& highest) {
  // Exporters write an open end as the largest integer, which no size reaches.
  constexpr int64_t kOpen = int64_t{1} << 62;
  if (!bound.is_constant()) return Min(Max(bound, lowest), highest);
  if (bound.constant() >= 0) return bound.constant() >= kOpen ? highest : Min(bound, highest);
  return bound.constant() <= -kOpen ? lowest : Max(bound + extent, lowest);
}

// Reads the entries of a StridedSlice as NumPy reads the parts of an index.
class SliceReader {
 public:
  SliceReader(Shape from, const Attributes& attributes)
      : from_(std::move(from)), attributes_(attributes) {}

  absl::StatusOr<Value> Cut(Value x) && {
    ABSL_RETURN_IF_ERROR(Read());
    return Reshape(
        x.builder->Add(Op::kSlice, {x}, {{"begin", begin_}, {"size", size_}, {"step", step_}}),
        result_);
  }

  // The transpose of Cut: zeros, with `part` where the cut is.
  absl::StatusOr<Value> Embed(Value part) && {
    ABSL_RETURN_IF_ERROR(Read());
    ABSL_RETURN_IF_ERROR(CheckSameShape(*part.builder, part.shape(), result_));
    part = Reshape(part, size_);
    Shape shape = size_;
    for (int axis = std::ssize(from_) - 1; axis >= 0; --axis) {
      if (begin_[axis] == 0 && size_[axis] == from_[axis] && step_[axis] == 1) continue;
      shape[axis] = from_[axis];
      part = ReplaceSlice(Filled(part, shape, 0), part, axis, begin_[axis], step_[axis].constant());
    }
    return part;
  }

 private:
  absl::Status Read() {
    const int rank = from_.size();
    const int entries = attributes_.Dims("begin").size();
    if (entries != attributes_.Dims("end").size() ||
        entries != attributes_.Dims("strides").size() || entries > 2 * kMaxRank) {
      return Invalid("begin, end and strides must have one entry for each axis that they cut");
    }
    int named = 0, ellipses = 0;
    for (int i = 0; i < entries; ++i) {
      ellipses += Has("ellipsis_mask", i);
      named += !Has("ellipsis_mask", i) && !Has("new_axis_mask", i);
    }
    if (ellipses > 1) return Invalid("ellipsis_mask has more than one bit set");
    if (named > rank) return Invalid("cuts ", named, " axes of ", ToString(from_));
    for (int i = 0; i < entries; ++i) ABSL_RETURN_IF_ERROR(ReadEntry(i, rank - named));
    TakeWhole(from_.size() - size_.size());
    return absl::OkStatus();
  }

  bool Has(std::string_view mask, int entry) const { return attributes_.Int(mask) >> entry & 1; }

  void Take(const Dim& begin, const Dim& size, int64_t step) {
    begin_.push_back(begin);
    size_.push_back(size);
    step_.push_back(step);
    result_.push_back(size);
  }

  void TakeWhole(int axes) {
    for (int i = 0; i < axes; ++i) Take(0, from_[size_.size()], 1);
  }

  absl::Status ReadEntry(int i, int unnamed_axes) {
    const Dim& begin = attributes_.Dims("begin")[i];
    const int64_t step = attributes_.Dims("strides")[i].constant();
    if (Has("ellipsis_mask", i)) {
      TakeWhole(unnamed_axes);
    } else if (Has("new_axis_mask", i)) {
      result_.push_back(1);
    } else if (Has("shrink_axis_mask", i)) {
      Take(begin.is_constant() && begin.constant() < 0 ? begin + from_[size_.size()] : begin, 1, 1);
      result_.pop_back();
    } else if (step == 0) {
      return Invalid("a stride is zero");
    } else {
      TakeRange(i, step);
    }
    return absl::OkStatus();
  }

  void TakeRange(int i, int64_t step) {
    const Dim& extent = from_[size_.size()];
    const Dim lowest = step > 0 ? 0 : -1, highest = extent + lowest;
    const auto bound = [&](std::string_view name, std::string_view mask, bool open_is_lowest) {
      if (Has(mask, i)) return open_is_lowest ? lowest : highest;
      return ClampBound(attributes_.Dims(name)[i], extent, lowest, highest);
    };
    const Dim begin = bound("begin", "begin_mask", step > 0),
              end = bound("end", "end_mask", step < 0);
    const Dim sign = step > 0 ? 1 : -1;
    Take(begin, CeilDiv(Max((end - begin) * sign, 0), step * sign), step);
  }

  const Shape from_;
  const Attributes& attributes_;
  Shape begin_, size_, step_, result_;
};

absl::StatusOr<Value> StridedSlice(Builder&, Operands x, const Attributes& attributes) {
  return SliceReader(x[0].shape(), attributes).Cut(x[0]);
}

absl::StatusOr<Value> StridedSliceGrad(Builder&, Operands x, const Attributes& attributes) {
  return SliceReader(attributes.Dims("shape"), attributes).Embed(x[0]);
}

absl::StatusOr<Value> SliceScatter(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalAxis(attributes.Int("axis"), x[0].rank()));
  if (x[1].rank() != x[0].rank()) return Invalid("the slice must have rank ", x[0].rank());
  if (attributes.Dims("begin").size() != 1) return Invalid("begin must be one size");
  if (attributes.Int("step") == 0) return Invalid("the step is zero");
  const Dim length = x[0].shape()[axis];
  return ReplaceSlice(x[0], x[1], axis, ClampBound(attributes.Dims("begin")[0], length, 0, length),
                      attributes.Int("step"));
}

// Recent MindSpore passes them as operands, from position `first` on.
std::vector<AttributeDef> SliceOptions(int first) {
  std::vector<AttributeDef> options = {{"begin", kDims},           {"end", kDims},
                                       {"strides", kInts},         {"begin_mask", kInt, 0},
                                       {"end_mask", kInt, 0},      {"ellipsis_mask", kInt, 0},
                                       {"new_axis_mask", kInt, 0}, {"shrink_axis_mask", kInt, 0}};
  for (AttributeDef& option : options) option.operand = first++;
  return options;
}

absl::StatusOr<Value> Pieces(Builder& b, Value x, int axis, const Shape& sizes) {
  std::vector<Value> pieces;
  Dim begin = 0;
  for (const Dim& size : sizes) {
    b.RequireAtMost(0, size);
    pieces.push_back(SliceAxis(x, axis, begin, size));
    begin = begin + size;
  }
  b.RequireEqual(begin, x.shape()[axis]);
  return b.Add(Op::kMakeTuple, pieces);
}

absl::StatusOr<Value> Split(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalAxis(attributes.Int("axis"), x[0].rank()));
  // Each piece is a node that the graph's size does not show.
  constexpr int64_t kMaxPieces = 4096;
  const int64_t count = attributes.Int("output_num");
  if (count < 1 || count > kMaxPieces)
    return Invalid("output_num must be from 1 to the limit of ", kMaxPieces);
  return Pieces(b, x[0], axis, Shape(count, FloorDiv(x[0].shape()[axis], count)));
}

absl::StatusOr<Value> SplitWithSize(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalAxis(attributes.Int("axis"), x[0].rank()));
  return Pieces(b, x[0], axis, attributes.Dims("sizes"));
}

OpDef View(std::string_view name, Expansion expand, std::vector<AttributeDef> attributes) {
  return Composite(name, 1, FusionClass::kView, expand, std::move(attributes));
}

}  // namespace

std::vector<OpDef> ReshapingOps() {
  std::vector<AttributeDef> slice_gradient = SliceOptions(2);
  slice_gradient.push_back({"shape", kDims, kRequired, 1});
  return {
      View("ExpandDims", ExpandDims, {{"axis", kInts, kRequired, 1}}),
      View("Squeeze", Squeeze, {{"axis", kInts, Shape(), 1}}),
      View("Flatten", Flatten, {}),
      View("Tile", Tile, {{"multiples", kDims, kRequired, 1}}),
      Composite("PadAkg", 1, FusionClass::kMovement, PadAkg,
                {{"head", kDims}, {"tail", kDims}, {"pad_val", kReal, 0.0}}),
      View("UnPadAkg", UnPadAkg, {{"tail", kDims}}),
      Composite("Pad", {1, 2}, FusionClass::kMovement, PadOrCrop,
                {{"head", kDims}, {"tail", kDims}, {"mode", kText, "constant"}}),
      View("StridedSlice", StridedSlice, SliceOptions(1)),
      Composite("StridedSliceGrad", 1, FusionClass::kMovement, StridedSliceGrad, slice_gradient),
      Composite("SliceScatter", 2, FusionClass::kMovement, SliceScatter,
                {{"axis", kInt, 0}, {"begin", kDims, Shape{0}}, {"step", kInt, 1}}),
      View("Split", Split, {{"axis", kInt, 0, 1}, {"output_num", kInt, 1, 2}}),
      View("SplitWithSize", SplitWithSize, {{"sizes", kDims, kRequired, 1}, {"axis", kInt, 0, 2}}),
  };
}

}  // namespace kiln::ops
