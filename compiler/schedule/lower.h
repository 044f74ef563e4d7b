#ifndef KILN_COMPILER_SCHEDULE_LOWER_H_
#define KILN_COMPILER_SCHEDULE_LOWER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/schedule/roots.h"
#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

struct Axis {
  Dim extent;
  // Whether the axis runs along a row, rather than counting rows.
  bool in_row = false;
};

// How a root's elements correspond to a nest's axes.
enum class Placement : uint8_t {
  kElement,          // one for each point of all the axes
  kRow,              // one for each row
  kRowReduction,     // folds each row
  kColumnReduction,  // folds across the rows
  kFullReduction,    // folds everything
};

struct Member {
  NodeId root;
  Placement placement;
  // If the nest cannot finish the reduction: the temporary that it leaves partial results in.
  NodeId partial = kNoNode;
};

// A loop nest while roots are still joining it.
struct Draft {
  // In row-major order, and none of extent 1.
  std::vector<Axis> axes;
  std::vector<Member> members;
  // Whether the rows are too few or too scattered to be units of work, and will be cut in chunks.
  bool splits_rows = false;

  // Set by Lower. Indices are over `axes`.
  std::vector<Instruction> instructions;
  // Whether the last member reuses something that the others load or compute.
  bool last_member_shares = false;

  bool HasRows() const;
  std::vector<Dim> Extents() const;
  // The extents, with 1 for each axis whose `in_row` differs.
  std::vector<Dim> Extents(bool in_row) const;
  void Split(const AxisSplit& split);
};

// Turns the members of the nest that is step number `step` into instructions, splitting axes where
// reshapes demand it. On failure, returns the node that cannot be reached at an affine position, or
// whose value the nest does not have at the position where it is needed.
std::optional<NodeId> Lower(const RootedGraph& graph, int step, Draft& draft);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_LOWER_H_
