#ifndef KILN_COMPILER_IR_REWRITE_H_
#define KILN_COMPILER_IR_REWRITE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/graph.h"

namespace kiln {

// Gives the value that replaces `node`, whose operands have been replaced by `operands`.
// `builder.Copy(node, operands)` keeps the node.
using RewriteRule =
    absl::FunctionRef<Value(Builder& builder, const Node& node, absl::Span<const Value> operands)>;

// Rebuilds a graph in one sweep, applying `rule` to each node but the inputs. Outputs, updates and
// constraints carry over.
absl::StatusOr<Graph> Rewrite(const Graph& graph, RewriteRule rule);

// Drops the nodes of a functional graph that no output or update needs. Inputs stay.
Graph RemoveDeadNodes(Graph graph);

// Replaces every composite by primitives, inside kernel bodies too. The result is functional and
// has no dead nodes.
absl::StatusOr<Graph> ExpandComposites(const Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_REWRITE_H_
