#ifndef KILN_COMPILER_SCHEDULE_INDEX_H_
#define KILN_COMPILER_SCHEDULE_INDEX_H_

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/ir/graph.h"
#include "tensor/dim.h"

namespace kiln::schedule {

// A position in a dense tensor, as an affine function of some coordinates: offset + the sum of
// coordinate[i] * strides[i]. Because positions are flat, a Reshape leaves them as they are.
struct Index {
  Dim offset;
  std::vector<Dim> strides;

  bool IsUniform() const;

  friend bool operator==(const Index&, const Index&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Index& index) {
    return H::combine(std::move(state), index.offset, index.strides);
  }
};

// The dense position among the coordinates whose extent is not 1; the others get stride 0.
Index DenseIndex(std::span<const Dim> extents);

// Where a view finds each of its elements in its operand, as a function of the view's coordinates.
Index ViewLayout(const Node& view, const Shape& operand);
// The same for an operand that is broadcast to `result`.
Index BroadcastLayout(const Shape& operand, const Shape& result);

// A request to replace an axis by two, the second of extent `inner`.
struct AxisSplit {
  int axis;
  Dim inner;
};

// Holds neither member if no split would help.
struct Composition {
  std::optional<Index> index;
  std::optional<AxisSplit> split;
};

// Given `position` in a tensor of `shape` as a function of loops with `extents`, and `layout` as a
// function of that tensor's coordinates, finds `layout` as a function of the loops. That takes no
// division as long as each loop stays within dimensions that `layout` keeps contiguous.
// `position` must have no negative stride.
Composition Compose(const Index& position, std::span<const Dim> extents, const Shape& shape,
                    const Index& layout);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_INDEX_H_
