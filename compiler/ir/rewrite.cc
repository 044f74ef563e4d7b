#include "compiler/ir/rewrite.h"

#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "compiler/ir/functionalize.h"

namespace kiln {

absl::StatusOr<Graph> Rewrite(const Graph& graph, RewriteRule rule) {
  Builder b(graph.name);
  for (const auto& [left, right] : graph.constraints) b.RequireEqual(left, right);
  std::vector<Value> values, operands;
  values.reserve(graph.size());
  for (const Node& node : graph.nodes) {
    operands.clear();
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    b.SetSource(node);
    const NodeId first_new = b.graph().size();
    const Value value = node.op == Op::kInput ? b.Copy(node, {}) : rule(b, node, operands);
    ABSL_RETURN_IF_ERROR(b.status());
    if (value.id >= first_new && value.node().name.empty()) b.SetName(value, node.name);
    values.push_back(value);
  }
  b.SetSource({});
  for (const auto& [value, name] : graph.outputs) b.Output(values[value], name);
  for (const auto& [input, value] : graph.updates) b.Update(values[input], values[value]);
  return std::move(b).Finish();
}

Graph RemoveDeadNodes(Graph graph) {
  std::vector<bool> live(graph.size());
  for (const Graph::Output& output : graph.outputs) live[output.value] = true;
  for (const Graph::Update& update : graph.updates) live[update.value] = true;
  for (NodeId id = graph.size() - 1; id >= graph.input_count; --id) {
    if (!live[id]) continue;
    for (const NodeId operand : graph[id].operands) live[operand] = true;
  }

  std::vector<NodeId> new_id(graph.size());
  NodeId kept = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (id >= graph.input_count && !live[id]) continue;
    for (NodeId& operand : graph.nodes[id].operands) operand = new_id[operand];
    if (kept != id) graph.nodes[kept] = std::move(graph.nodes[id]);
    new_id[id] = kept++;
  }
  graph.nodes.resize(kept);
  for (Graph::Output& output : graph.outputs) output.value = new_id[output.value];
  for (Graph::Update& update : graph.updates) update.value = new_id[update.value];
  return graph;
}

absl::StatusOr<Graph> ExpandComposites(const Graph& graph) {
  if (!IsFunctional(graph)) {
    ABSL_ASSIGN_OR_RETURN(const Graph functional, Functionalize(graph));
    return ExpandComposites(functional);
  }
  const auto expand = [](Builder& b, const Node& node, absl::Span<const Value> operands) {
    if (node.op == Op::kTupleGetItem) return Element(operands[0], node.attributes.Int("index"));
    if (!node.body) return b.Expand(node, operands);
    absl::StatusOr<Graph> body = ExpandComposites(*node.body);
    if (!body.ok()) return b.Fail(body.status().message());
    Node kernel = node;
    kernel.body = std::make_shared<const Graph>(*std::move(body));
    return b.Copy(kernel, operands);
  };
  ABSL_ASSIGN_OR_RETURN(Graph expanded, Rewrite(graph, expand));
  return RemoveDeadNodes(std::move(expanded));
}

}  // namespace kiln
