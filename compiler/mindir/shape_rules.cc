// Ops that make tensors, and that cut, join, pad and index them.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/sizes.h"
#include "compiler/ir/ops/formulas.h"
#include "compiler/mindir/call.h"
#include "compiler/mindir/item.h"
#include "compiler/mindir/rules.h"

namespace kiln::mindir {
namespace {

using enum Item::Mark;

// Each piece is a node that the file's size does not show.
constexpr int64_t kMaxPieces = 4096;

DType ResultType(Call& call) {
  return call.Dtype("dtype", call.declared_dtype().value_or(DType::kFloat32));
}

Value Fill(Call& call, Value number, Shape shape) {
  return call.b().Add("FillV2", {number}, {{"shape", std::move(shape)}});
}

template <int kValue>
Item ReadFilled(Call& call) {
  return Fill(call, call.b().Scalar(ResultType(call), kValue), call.Sizes("shape"));
}

Item ReadFill(Call& call) {
  return Fill(call, Cast(call.x(0), ResultType(call)), call.Sizes("shape"));
}

Item ReadEye(Call& call) {
  const Value diagonal = call.b().Add(
      "BandMask", {SizeScalar(call.b(), 0)},
      {{"shape", Shape{call.Size("rows"), call.Size("columns")}}, {"below", 0}, {"above", 0}});
  return Cast(diagonal, ResultType(call));
}

std::optional<Dim> RangeSize(const Item& start, const Item& end, double step) {
  const auto first = start.AsSizes(), last = end.AsSizes();
  if (step == 0 || !(std::abs(step) < 1e18)) return std::nullopt;
  if (first && last && first->size() == 1 && last->size() == 1 && step == std::trunc(step)) {
    const Dim span = (last->front() - first->front()) * (step > 0 ? 1 : -1);
    return CeilDiv(Max(span, 0), static_cast<int64_t>(std::abs(step)));
  }
  const double size = std::ceil((end.AsReal().value_or(NAN) - start.AsReal().value_or(NAN)) / step);
  if (!(size < 1e18)) return std::nullopt;
  return static_cast<int64_t>(std::max(size, 0.0));
}

Item ReadRange(Call& call) {
  // MindSpore reserves memory by it.
  call.Take("maxlen");
  const std::optional<Dim> size =
      RangeSize(call.item(0), call.item(1), call.item(2).AsReal().value_or(0));
  if (!size) return call.b().Fail("its length must follow from constants and shapes");
  const DType dtype = ResultType(call);
  return call.b().Add("Arange", {Cast(call.x(0), dtype), Cast(call.x(2), dtype)},
                      {{"size", Shape{*size}}});
}

template <bool kUpper>
Item ReadTriangle(Call& call) {
  return call.b().Add("Trilu", {call.x(0), SizeScalar(call.b(), call.Size("diagonal", 0))},
                      {{"upper", kUpper}});
}

Item ReadSwapAxes(Call& call) {
  const Value x = call.x(0);
  ops::Axes perm = ops::AxisRange(0, x.rank());
  const int first = call.Axis("first", x.rank()), second = call.Axis("second", x.rank());
  if (call.ok()) std::swap(perm[first], perm[second]);
  return call.b().Add(Op::kTranspose, {x}, {{"perm", IntsAttribute(perm)}});
}

Item ReadExpandAs(Call& call) {
  return call.b().Add(Op::kBroadcastTo, {call.x(0)}, {{"shape", call.x(1).shape()}});
}

Item ReadStack(Call& call) {
  const int64_t axis = call.Int("axis", 0);
  std::vector<Value> pieces = call.values();
  for (Value& piece : pieces) piece = call.b().Add("ExpandDims", {piece}, {{"axis", axis}});
  return call.b().Add(Op::kConcat, pieces, {{"axis", axis}});
}

// Cuts the first operand into pieces of one size, and a last one that may be smaller.
Value Pieces(Call& call, int axis, const Dim& size, const Dim& count) {
  if (!count.is_constant() || count.constant() < 1 || count.constant() > kMaxPieces) {
    return call.b().Fail(absl::StrCat(
        "the number of pieces must be known, and from 1 to the limit of ", kMaxPieces));
  }
  Shape sizes(count.constant(), size);
  sizes.back() = call.x(0).shape()[axis] - size * (count - 1);
  return call.b().Add("SplitWithSize", {call.x(0)}, {{"sizes", sizes}, {"axis", axis}});
}

Item ReadSplitTensor(Call& call) {
  const int axis = call.Axis("axis", call.x(0).rank(), 0);
  const Dim size = call.Size("size");
  return call.ok() ? Pieces(call, axis, size, CeilDiv(call.x(0).shape()[axis], size)) : Item();
}

Item ReadChunk(Call& call) {
  const int axis = call.Axis("axis", call.x(0).rank(), 0);
  const int64_t chunks = call.Int("chunks");
  if (!call.ok()) return {};
  const Dim length = call.x(0).shape()[axis], size = CeilDiv(length, chunks);
  // With an unknown length, each launch checks that there are as many pieces.
  const Dim count = length.is_constant() ? CeilDiv(length, size) : chunks;
  return Pieces(call, axis, size, count);
}

Item ReadUnstack(Call& call) {
  const int axis = call.Axis("axis", call.x(0).rank(), 0);
  if (!call.ok()) return {};
  const Dim count = call.x(0).shape()[axis];
  const Value pieces = Pieces(call, axis, 1, count);
  std::vector<Item> results;
  for (int64_t i = 0; call.ok() && i < count.constant(); ++i) {
    results.emplace_back(call.b().Add("Squeeze", {Element(pieces, i)}, {{"axis", axis}}));
  }
  return Item::Tuple(std::move(results));
}

// Python's index into an axis. A symbolic one whose sign is unknown must not be negative.
Dim FromStart(Call& call, const Dim& index, const Dim& length) {
  const bool is_from_end = index != 0 && (0 - index).IsProvablyNonNegative();
  call.b().RequireAtMost(is_from_end ? index : 0, is_from_end ? -1 : index);
  return is_from_end ? index + length : index;
}

Value Cut(Call& call, int axis, const Dim& begin, const Dim& size) {
  const Value x = call.x(0);
  if (!call.ok()) return x;
  return call.b().Add("Identity",
                      {ops::SliceAxis(x, axis, FromStart(call, begin, x.shape()[axis]), size)});
}

Item ReadNarrow(Call& call) {
  return Cut(call, call.Axis("axis", call.x(0).rank()), call.Size("begin"), call.Size("size"));
}

Item ReadSelectIndex(Call& call) {
  const int axis = call.Axis("axis", call.x(0).rank());
  return call.b().Add("Squeeze", {Cut(call, axis, call.Size("index"), 1)}, {{"axis", axis}});
}

// The table takes a symbolic bound to count from the start.
Shape SliceBounds(Call& call, std::string_view name, const Shape& whole) {
  Shape bounds = call.Sizes(name);
  const bool is_aligned = call.Int("ellipsis_mask", 0) == 0 && call.Int("new_axis_mask", 0) == 0;
  for (size_t i = 0; i < bounds.size(); ++i) {
    if (bounds[i].is_constant()) continue;
    if (is_aligned && i < whole.size()) {
      bounds[i] = FromStart(call, bounds[i], whole[i]);
    } else {
      call.b().RequireAtMost(0, bounds[i]);
    }
  }
  return bounds;
}

Item ReadStridedSlice(Call& call) {
  const Shape whole = call.op() == "StridedSlice" ? call.x(0).shape() : call.Sizes("shape");
  return call.Add(
      call.op(), {call.x(0)},
      {{"begin", SliceBounds(call, "begin", whole)}, {"end", SliceBounds(call, "end", whole)}});
}

// (x, axis, begin, end, step)
Item ReadSliceOfAxis(Call& call) {
  const Value x = call.x(0);
  const int axis = call.Axis("axis", x.rank());
  if (!call.ok()) return {};
  const auto entries = [&](const Dim& elsewhere, Dim own) {
    Shape all(axis, elsewhere);
    all.push_back(own.is_constant() ? own : FromStart(call, own, x.shape()[axis]));
    return all;
  };
  return call.b().Add("StridedSlice", {x},
                      {{"begin", entries(0, call.Size("begin"))},
                       {"end", entries(0, call.Size("end"))},
                       {"strides", entries(1, call.Int("step"))},
                       {"end_mask", (int64_t{1} << axis) - 1}});
}

// (dy, x, begin, size)
Item ReadSliceGrad(Call& call) {
  call.Take("size");
  const Shape head = call.Sizes("begin"), part = call.x(0).shape();
  Shape tail = call.x(1).shape();
  if (head.size() != tail.size() || part.size() != tail.size()) {
    return call.b().Fail("its operands must have one rank");
  }
  for (size_t i = 0; i < tail.size(); ++i) tail[i] = tail[i] - head[i] - part[i];
  return call.b().Add("Pad", {call.x(0)}, {{"head", head}, {"tail", tail}});
}

Item ReadReverse(Call& call) {
  const Value x = call.x(0);
  Shape begin(x.rank(), 0), step(x.rank(), 1);
  for (const Dim& given : call.Sizes("axis")) {
    const auto axis = ops::NormalAxis(given.is_constant() ? given.constant() : kMaxRank, x.rank());
    if (!axis.ok()) return call.b().Fail(axis.status().message());
    begin[*axis] = x.shape()[*axis] - 1;
    step[*axis] = -1;
  }
  return call.b().Add(Op::kSlice, {x}, {{"begin", begin}, {"size", x.shape()}, {"step", step}});
}

// `paddings` has a pair for each axis, from the first on or from the last back.
Value PadByPairs(Call& call, bool from_last, std::string_view mode, Operands x) {
  const Shape pairs = call.Sizes("paddings");
  const size_t rank = x[0].rank(), count = pairs.size() / 2;
  if (pairs.size() % 2 != 0 || count > rank || (!from_last && count != rank)) {
    return call.b().Fail("its paddings must be a pair for each axis");
  }
  Shape head(rank, 0), tail(rank, 0);
  for (size_t i = 0; i < count; ++i) {
    head[from_last ? rank - 1 - i : i] = pairs[2 * i];
    tail[from_last ? rank - 1 - i : i] = pairs[2 * i + 1];
  }
  return call.b().Add("Pad", x, {{"head", head}, {"tail", tail}, {"mode", std::string(mode)}});
}

Item ReadPad(Call& call) { return PadByPairs(call, false, "constant", {call.x(0)}); }

Item ReadMirrorPad(Call& call) {
  if (call.Text("mode", "REFLECT") != "REFLECT") return call.b().Fail("its mode must be REFLECT");
  return PadByPairs(call, false, "reflect", {call.x(0)});
}

Item ReadPadV3(Call& call) {
  if (call.Int("paddings_contiguous", 1) == 0) return call.b().Fail("its paddings must be pairs");
  const std::string mode = call.Text("mode", "CONSTANT");
  std::vector<Value> x = {call.x(0)};
  if (!call.item(1).is(kNone)) x.push_back(Cast(call.x(1), x[0].dtype()));
  return PadByPairs(call, true, mode == "CIRCULAR" ? "wrap" : absl::AsciiStrToLower(mode), x);
}

// (indices, updates, shape)
Item ReadScatterNd(Call& call) {
  const Value zeros = Fill(call, call.b().Scalar(call.x(1).dtype(), 0), call.Sizes("shape"));
  return call.b().Add("TensorScatterAdd", {zeros, call.x(0), call.x(1)});
}

Item ReadTensorScatterUpdate(Call& call) {
  return call.b().Add("TensorScatter", call.values(), {{"from_end", true}});
}

}  // namespace

std::vector<Rule> ShapeRules() {
  constexpr auto kInPlace = Rule::Effect::kInPlace;
  return {
      {"Zeros", "shape dtype", ReadFilled<0>},
      {"Ones", "shape dtype", ReadFilled<1>},
      {"Fill", "dtype shape _", ReadFill},
      {"FillScalar", "shape _ dtype", ReadFill},
      {"FillTensor", "shape _ dtype", ReadFill},
      {"Eye", "rows columns dtype", ReadEye},
      {"Range", "_ _ _ maxlen", ReadRange},
      {"Arange", "_ _ _ dtype", ReadRange},
      {"Tril", "_ diagonal", ReadTriangle<false>},
      {"TrilExt", "_ diagonal", ReadTriangle<false>},
      {"Triu", "_ diagonal", ReadTriangle<true>},
      {"Clone", "", ReadTableOp, "Identity"},
      {"Contiguous", "", ReadTableOp, "Identity"},
      {"TensorMove", "", ReadTableOp, "Identity"},
      {"View", "", ReadTableOp, "Reshape"},
      {"ExpandDimsView", "", ReadTableOp, "ExpandDims"},
      {"ExpandAs", "", ReadExpandAs},
      {"DynamicBroadcastTo", "", ReadTableOp, "BroadcastTo"},
      {"TransposeExt", "_ first second", ReadSwapAxes},
      {"TransposeExtView", "_ first second", ReadSwapAxes},
      {"Stack", "", ReadStack},
      {"StackExt", "_ axis", ReadStack},
      {"Unstack", "_ axis", ReadUnstack},
      {"UnstackExtView", "_ axis", ReadUnstack},
      {"Chunk", "_ chunks axis", ReadChunk},
      {"ChunkView", "_ chunks axis", ReadChunk},
      {"SplitTensor", "_ size axis", ReadSplitTensor},
      {"SplitTensorView", "_ size axis", ReadSplitTensor},
      {"SplitWithSizeView", "", ReadTableOp, "SplitWithSize"},
      {"Narrow", "_ axis begin size", ReadNarrow},
      {"NarrowView", "_ axis begin size", ReadNarrow},
      {"SelectExtView", "_ axis index", ReadSelectIndex},
      {"SliceExt", "_ axis begin end step", ReadSliceOfAxis},
      {"SliceExtView", "_ axis begin end step", ReadSliceOfAxis},
      {"StridedSlice", "", ReadStridedSlice},
      {"StridedSliceGrad", "", ReadStridedSlice},
      {"SliceGrad", "_ _ begin size", ReadSliceGrad},
      {"ReverseV2", "_ axis", ReadReverse},
      {"Pad", "_", ReadPad},
      {"MirrorPad", "_ paddings", ReadMirrorPad},
      {"PadV3", "_ paddings _", ReadPadV3},
      {"ConstantPadND", "_ paddings _", ReadPadV3},
      {"IndexSelect", "_ axis _", ReadTableOp, "Gather"},
      {"ScatterNd", "_ _ shape", ReadScatterNd},
      {"TensorScatterUpdate", "", ReadTensorScatterUpdate},
      {"ScatterAddExt", "_ axis _ _", ReadTableOp, "ScatterAddD"},
      {"InplaceScatterSrc", "_ axis _ _", ReadTableOp, "ScatterElements", kInPlace},
      {"ScatterAdd", "", ReadTableOp, "", kInPlace},
      {"ScatterNdUpdate", "", ReadTensorScatterUpdate, "", kInPlace},
      {"ScatterUpdate", "", ReadTableOp, "Scatter", kInPlace},
  };
}

}  // namespace kiln::mindir
