// Composites that compute with positions: ranges, masks and rotations.

#include <algorithm>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

absl::StatusOr<Dim> OneSize(const Attributes& attributes, std::string_view name) {
  if (attributes.Dims(name).size() != 1) return Invalid(name, " must be one size");
  return attributes.Dims(name)[0];
}

absl::StatusOr<Value> AsPositions(Value x) {
  ABSL_RETURN_IF_ERROR(SharedDType({x}, kIntegers).status());
  return Cast(x, DType::kInt64);
}

// (start, step)
absl::StatusOr<Value> Arange(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kReals));
  ABSL_ASSIGN_OR_RETURN(const Dim size, OneSize(attributes, "size"));
  const Value start = Wide(Reshape(x[0], {})), step = Wide(Reshape(x[1], {}));
  return Cast(start + Cast(Positions(b, {size}, 0), step.dtype()) * step, dtype);
}

// True from `below` diagonals under the operand's to `above` over it. A negative width has no end.
// The operand broadcasts with the matrix, so each matrix of a batch may have its own diagonal.
absl::StatusOr<Value> BandMask(Builder& b, Operands x, const Attributes& attributes) {
  const Shape& shape = attributes.Dims("shape");
  if (shape.size() != 2) return Invalid("shape must be two sizes");
  ABSL_ASSIGN_OR_RETURN(const Value diagonal, AsPositions(x[0]));
  ABSL_ASSIGN_OR_RETURN(const Shape whole, BroadcastShapes(b, diagonal.shape(), shape));
  const Value distance = Positions(b, shape, 1) - Positions(b, shape, 0);
  // No matrix is wider, and nothing overflows.
  constexpr int64_t kWidest = int64_t{1} << 62;
  const int64_t below = std::min(attributes.Int("below"), kWidest),
                above = std::min(attributes.Int("above"), kWidest);
  Value inside = b.Scalar(DType::kBool, 1);
  if (below >= 0) inside = Apply(Op::kGreaterEqual, distance + below, diagonal);
  if (above >= 0) {
    const Value under = Apply(Op::kLessEqual, distance - above, diagonal);
    inside = below >= 0 ? Apply(Op::kLogicalAnd, inside, under) : under;
  }
  return BroadcastTo(inside, whole);
}

// (x, diagonal)
absl::StatusOr<Value> Trilu(Builder& b, Operands x, const Attributes& attributes) {
  if (x[0].rank() < 2) return Invalid("needs an operand of rank 2 or more");
  const Shape shape = x[0].shape();
  const Value kept = b.Add("BandMask", {Reshape(x[1], {})},
                           {{"shape", Shape(shape.end() - 2, shape.end())},
                            {attributes.Bool("upper") ? "below" : "above", 0}});
  return Select(kept, x[0], 0);
}

// Adds a last axis, along which the first `lengths` elements are true.
absl::StatusOr<Value> LengthMask(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Dim size, OneSize(attributes, "size"));
  ABSL_ASSIGN_OR_RETURN(const Value lengths, AsPositions(x[0]));
  return Less(Positions(b, {size}, 0), b.Add("ExpandDims", {lengths}, {{"axis", -1}}));
}

// (x, cos, sin) turns pairs along the last axis, as many as cos has. A pair is two neighbours if
// `interleaved`, and otherwise one element from each half of the part that turns.
absl::StatusOr<Value> RotaryEmbedding(Builder& b, Operands x, const Attributes& attributes) {
  if (x[0].rank() == 0 || x[1].rank() == 0) return Invalid("operands must have rank 1 or more");
  const int last = x[0].rank() - 1;
  const Dim pairs = x[1].shape().back(), rest = x[0].shape().back() - 2 * pairs;
  b.RequireAtMost(0, rest);
  Shape half = x[0].shape(), whole = half;
  half.back() = pairs;
  whole.back() = 2 * pairs;
  for (const int i : {1, 2}) ABSL_RETURN_IF_ERROR(CheckBroadcast(b, x[i].shape(), half));
  const bool interleaved = attributes.Bool("interleaved");
  return RoundOnce(x, [&](Operands wide) {
    const Value first = SliceAxis(wide[0], last, 0, pairs, interleaved ? 2 : 1);
    const Value second =
        SliceAxis(wide[0], last, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);
    std::vector<Value> parts = {wide[1] * first - wide[2] * second,
                                wide[2] * first + wide[1] * second};
    if (interleaved) {
      for (Value& part : parts) part = b.Add("ExpandDims", {part}, {{"axis", -1}});
      parts = {Reshape(b.Add(Op::kConcat, parts, {{"axis", -1}}), whole)};
    }
    if (rest != 0) parts.push_back(SliceAxis(wide[0], last, 2 * pairs, rest));
    return parts.size() == 1 ? parts[0] : b.Add(Op::kConcat, parts, {{"axis", -1}});
  });
}

}  // namespace

std::vector<OpDef> PositionOps() {
  using enum FusionClass;
  return {
      Composite("Arange", 2, kElementwise, Arange, {{"size", kDims}}),
      Composite("BandMask", 1, kElementwise, BandMask,
                {{"shape", kDims}, {"below", kInt, -1}, {"above", kInt, -1}}),
      Composite("Trilu", 2, kElementwise, Trilu, {{"upper", kBool, true}}),
      Composite("LengthMask", 1, kElementwise, LengthMask, {{"size", kDims}}),
      Composite("RotaryEmbedding", 3, kMovement, RotaryEmbedding, {{"interleaved", kBool, false}}),
  };
}

}  // namespace kiln::ops
