#include "compiler/passes/pass.h"

#include <numeric>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"

namespace kiln {
namespace {

void RenumberResults(Graph& graph, absl::FunctionRef<NodeId(NodeId)> renumber) {
  for (Graph::Output& output : graph.outputs) output.value = renumber(output.value);
  for (Graph::Update& update : graph.updates) update.value = renumber(update.value);
}

}  // namespace

absl::Status NodeError(absl::StatusCode code, const Node& node, std::string_view cause) {
  Builder b;
  b.SetSource(node);
  b.Fail(cause);
  return {code, b.status().message()};
}

absl::StatusOr<Graph> Rebuild(const Graph& graph) {
  return Rewrite(graph, [](Builder& b, const Node& node, absl::Span<const Value> operands) {
    return b.Copy(node, operands);
  });
}

void RenumberUses(Graph& graph, absl::FunctionRef<NodeId(NodeId)> renumber) {
  for (Node& node : graph.nodes) {
    for (NodeId& operand : node.operands) operand = renumber(operand);
  }
  RenumberResults(graph, renumber);
}

void ReplaceNodes(Graph& graph, absl::FunctionRef<NodeId(NodeId)> replace) {
  std::vector<NodeId> replacement(graph.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  for (NodeId id = graph.input_count; id < graph.size(); ++id) {
    for (NodeId& operand : graph.nodes[id].operands) operand = replacement[operand];
    replacement[id] = replace(id);
  }
  RenumberResults(graph, [&](NodeId id) { return replacement[id]; });
}

}  // namespace kiln
