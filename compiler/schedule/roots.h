#ifndef KILN_COMPILER_SCHEDULE_ROOTS_H_
#define KILN_COMPILER_SCHEDULE_ROOTS_H_

#include <limits>
#include <optional>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/schedule/index.h"
#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

// A kernel body divided into expressions. A *root* is computed by exactly one step and has a
// buffer, although it is stored only if something outside that step needs it. Every other node is
// computed afresh inside each root that uses it. Expressions are small, so code may recurse over
// one.
struct RootedGraph {
  static constexpr int kNoBuffer = -1;
  static constexpr int kBeforeAllSteps = -1;
  static constexpr int kUnplaced = std::numeric_limits<int>::max();

  struct Source {
    NodeId node;
    Index index;
  };

  struct Facts {
    // Of a root, an input or a constant table.
    int buffer = kNoBuffer;
    // The step after which the buffer holds the value.
    int step = kUnplaced;
    // Set for a piece of a Concat, or a call that writes its result transposed: its place in the
    // buffer, by its own coordinates.
    std::optional<Index> window;
    // Set for a library call: where each operand is in memory, by the operand's coordinates.
    std::vector<Source> sources;
    // The parts of a call's epilogue. Those that are added are its last operands.
    LibraryCall::Epilogue epilogue;
    // A Mul that its one user, a sum, computes as a multiply-add.
    bool is_contracted = false;
  };

  // An input to overwrite with the root `value`, which so far has a temporary buffer.
  struct Update {
    NodeId input;
    NodeId value;
  };

  // Nodes are appended as the schedule needs them, so operands need not come first.
  std::vector<Node> nodes;
  std::vector<Facts> facts;
  std::vector<Buffer> buffers;
  std::vector<Update> updates;

  bool HasBuffer(NodeId id) const { return facts[id].buffer != kNoBuffer; }
  bool CallsLibrary(NodeId id) const { return !facts[id].sources.empty(); }
  // Does nothing if the node has a buffer already.
  void MakeRoot(NodeId id);
  // Appends a node that stands for a temporary buffer.
  NodeId AddTemporary(DType dtype);
  // Appends a root that copies `source` to `buffer`.
  NodeId AddCopy(NodeId source, int buffer);
  // The node under any Reshapes, which has the same elements in the same order.
  NodeId Storage(NodeId id) const;
  // The nodes with buffers that the expression of `root` reads.
  std::vector<NodeId> Leaves(NodeId root) const;
};

// `graph` comes from Legalize.
RootedGraph ChooseRoots(Graph graph, const Machine& machine);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_ROOTS_H_
