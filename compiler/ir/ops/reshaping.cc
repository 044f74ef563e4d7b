// Composites that reshape, repeat, pad and cut.

#include <algorithm>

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
  SliceReader(Value x, const Attributes& attributes)
      : x_(x), from_(x.shape()), attributes_(attributes) {}

  absl::StatusOr<Value> Run() && {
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
    if (named > x_.rank()) return Invalid("cuts ", named, " axes of ", ToString(from_));
    for (int i = 0; i < entries; ++i) ABSL_RETURN_IF_ERROR(ReadEntry(i, x_.rank() - named));
    TakeWhole(from_.size() - size_.size());
    const Value cut =
        x_.builder->Add(Op::kSlice, {x_}, {{"begin", begin_}, {"size", size_}, {"step", step_}});
    return Reshape(cut, result_);
  }

 private:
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

  const Value x_;
  const Shape from_;
  const Attributes& attributes_;
  Shape begin_, size_, step_, result_;
};

absl::StatusOr<Value> StridedSlice(Builder&, Operands x, const Attributes& attributes) {
  return SliceReader(x[0], attributes).Run();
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
  return {
      View("ExpandDims", ExpandDims, {{"axis", kInts, kRequired, 1}}),
      View("Squeeze", Squeeze, {{"axis", kInts, Shape(), 1}}),
      View("Flatten", Flatten, {}),
      View("Tile", Tile, {{"multiples", kDims, kRequired, 1}}),
      Composite("PadAkg", 1, FusionClass::kMovement, PadAkg,
                {{"head", kDims}, {"tail", kDims}, {"pad_val", kReal, 0.0}}),
      View("UnPadAkg", UnPadAkg, {{"tail", kDims}}),
      View("StridedSlice", StridedSlice,
           {{"begin", kDims, kRequired, 1},
            {"end", kDims, kRequired, 2},
            {"strides", kInts, kRequired, 3},
            {"begin_mask", kInt, 0, 4},
            {"end_mask", kInt, 0, 5},
            {"ellipsis_mask", kInt, 0, 6},
            {"new_axis_mask", kInt, 0, 7},
            {"shrink_axis_mask", kInt, 0, 8}}),
      View("Split", Split, {{"axis", kInt, 0, 1}, {"output_num", kInt, 1, 2}}),
      View("SplitWithSize", SplitWithSize, {{"sizes", kDims, kRequired, 1}, {"axis", kInt, 0, 2}}),
  };
}

}  // namespace kiln::ops
