#include "compiler/schedule/index.h"

#include <algorithm>

namespace kiln::schedule {
namespace {

// Dimensions that a layout walks with one stride.
struct Run {
  Dim size;
  Dim stride;
};

// Innermost first.
std::vector<Run> ContiguousRuns(const Shape& shape, const Index& layout) {
  std::vector<Run> runs;
  for (int d = shape.size() - 1; d >= 0; --d) {
    if (shape[d] == 1) continue;
    if (!runs.empty() && layout.strides[d] == runs.back().stride * runs.back().size) {
      runs.back().size = runs.back().size * shape[d];
    } else {
      runs.push_back({shape[d], layout.strides[d]});
    }
  }
  return runs;
}

// Leaves the quotient in `position` and returns the remainder, which may exceed the divisor.
Index SeparateMultiples(Index& position, const Dim& divisor) {
  Index remainder{0, std::vector<Dim>(position.strides.size())};
  const Dim whole = position.offset.is_constant() && divisor.is_constant()
                        ? FloorDiv(position.offset, divisor)
                        : position.offset.ExactQuotient(divisor).value_or(0);
  remainder.offset = position.offset - whole * divisor;
  position.offset = whole;
  for (int axis = 0; axis < position.strides.size(); ++axis) {
    Dim& stride = position.strides[axis];
    if (stride == 0) continue;
    const std::optional<Dim> quotient = stride.ExactQuotient(divisor);
    if (!quotient) remainder.strides[axis] = stride;
    stride = quotient.value_or(0);
  }
  return remainder;
}

bool StaysBelow(const Index& index, std::span<const Dim> extents, const Dim& limit) {
  Dim room = limit - 1 - index.offset;
  for (int axis = 0; axis < extents.size(); ++axis) {
    room = room - index.strides[axis] * (extents[axis] - 1);
  }
  return room.IsProvablyNonNegative();
}

// Finds a loop that crosses multiples of `boundary` after a whole number of its steps.
std::optional<AxisSplit> SplitAt(const Index& index, std::span<const Dim> extents,
                                 const Dim& boundary) {
  for (int axis = 0; axis < extents.size(); ++axis) {
    const std::optional<Dim> inner = boundary.ExactQuotient(index.strides[axis]);
    if (inner && *inner != 1 && *inner != extents[axis] && extents[axis].ExactQuotient(*inner)) {
      return AxisSplit{axis, *inner};
    }
  }
  return std::nullopt;
}

void AddScaled(Index& sum, const Index& term, const Dim& scale) {
  sum.offset = sum.offset + term.offset * scale;
  for (int axis = 0; axis < sum.strides.size(); ++axis) {
    sum.strides[axis] = sum.strides[axis] + term.strides[axis] * scale;
  }
}

}  // namespace

bool Index::IsUniform() const {
  return std::ranges::all_of(strides, [](const Dim& stride) { return stride == 0; });
}

Index DenseIndex(std::span<const Dim> extents) {
  Index index{0, DenseStrides(extents)};
  for (int axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) index.strides[axis] = 0;
  }
  return index;
}

Index BroadcastLayout(const Shape& operand, const Shape& result) {
  // The result's sizes stand in for the operand's, which equal them at launch but may be spelled
  // differently: this keeps every stride in the same terms as the loops.
  Shape padded(result.size(), 1);
  const int missing = result.size() - operand.size();
  for (int d = 0; d < operand.size(); ++d) {
    if (operand[d] != 1) padded[missing + d] = result[missing + d];
  }
  return DenseIndex(padded);
}

Index ViewLayout(const Node& view, const Shape& operand) {
  if (view.op == Op::kReshape) return DenseIndex(view.shape());
  if (view.op == Op::kBroadcastTo) return BroadcastLayout(operand, view.shape());
  const std::vector<Dim> dense = DenseStrides(operand);
  Index layout;
  if (view.op == Op::kTranspose) {
    for (int64_t d : view.attributes.Ints("perm")) layout.strides.push_back(dense[d]);
    return layout;
  }
  for (int d = 0; d < operand.size(); ++d) {
    layout.offset = layout.offset + view.attributes.Dims("begin")[d] * dense[d];
    layout.strides.push_back(view.attributes.Dims("step")[d] * dense[d]);
  }
  return layout;
}

Composition Compose(const Index& position, std::span<const Dim> extents, const Shape& shape,
                    const Index& layout) {
  Index result{layout.offset, std::vector<Dim>(extents.size())};
  Index rest = position;
  const std::vector<Run> runs = ContiguousRuns(shape, layout);
  for (int r = 0; r + 1 < runs.size(); ++r) {
    const Index coordinate = SeparateMultiples(rest, runs[r].size);
    if (!StaysBelow(coordinate, extents, runs[r].size)) {
      return {.split = SplitAt(coordinate, extents, runs[r].size)};
    }
    AddScaled(result, coordinate, runs[r].stride);
  }
  if (!runs.empty()) AddScaled(result, rest, runs.back().stride);
  return {.index = std::move(result)};
}

}  // namespace kiln::schedule
