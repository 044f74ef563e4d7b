#ifndef KILN_COMPILER_PASSES_PASS_H_
#define KILN_COMPILER_PASSES_PASS_H_

// A pass is a function that changes a functional graph, or later a list of launches, in place and
// keeps its meaning. pipeline.cc says which run, and in what order.

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/flags.h"
#include "compiler/ir/graph.h"
#include "tensor/target.h"

namespace kiln {

// A kernel that the back end refused. One that timed out or crashed it was not refused.
struct RejectedKernel {
  // PlannedKernel::digest.
  std::string digest;
  std::string reason;
};

struct PassContext {
  Target target;
  const Flags& flags;
  absl::Span<const RejectedKernel> rejected = {};
};

constexpr bool IsKernel(Op op) { return op == Op::kFused || op == Op::kCustom; }

// An error that names the node, as the builder's do.
absl::Status NodeError(absl::StatusCode code, const Node& node, std::string_view cause);

// Infers every type afresh, and adds any constraint that this takes.
absl::StatusOr<Graph> Rebuild(const Graph& graph);

// Changes each use of a node, by an operand, an output or an update, to `renumber` of it.
void RenumberUses(Graph& graph, absl::FunctionRef<NodeId(NodeId)> renumber);

// Visits each node but the inputs in order, with its operands already replaced. `replace` may
// rewrite the node where it stands, and gives the node that takes its uses: itself, or an earlier
// one of the same type. Far cheaper than rebuilding the graph, but leaves dead nodes behind.
void ReplaceNodes(Graph& graph, absl::FunctionRef<NodeId(NodeId)> replace);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_PASS_H_
