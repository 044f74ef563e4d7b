// What the CPU's library can do to a result on its way to memory. The planner keeps these ops in
// the call's kernel, and the schedule hands them to the library.

#ifndef KILN_COMPILER_EPILOGUE_H_
#define KILN_COMPILER_EPILOGUE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/graph.h"

namespace kiln {

struct Epilogue {
  // The call, then each op in turn. Only the last has a use outside the chain.
  std::vector<NodeId> chain;

  // The parts, in this order. Any may be missing.
  // A Transpose of the call, which becomes its result's strides.
  NodeId transpose = kNoNode;
  // Added: one number for each column or channel.
  NodeId bias = kNoNode;
  // Added: a tensor of the result's shape and layout.
  NodeId residual = kNoNode;
  bool relu = false;
};

// The epilogues that are not empty. `may_join` is asked about calls and the ops after them.
std::vector<Epilogue> FindEpilogues(const Graph& graph, absl::FunctionRef<bool(NodeId)> may_join);

// The Transpose that moves an image's channels behind its spatial axes.
std::vector<int64_t> ChannelsLast(int rank);

}  // namespace kiln

#endif  // KILN_COMPILER_EPILOGUE_H_
