#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/model.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/op_table.h"

namespace kiln {
namespace {

bool IsLarge(const Node& node) {
  return node.op == Op::kConstant && node.literal->byte_size() > kMaxInlineConstantBytes;
}

bool HasLargeConstant(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return IsLarge(node) || (node.body != nullptr && HasLargeConstant(*node.body));
  });
}

// Keeps the user's name for each constant where it has one, and makes up a free one otherwise.
void NameInputs(Graph& graph, NodeId first) {
  absl::flat_hash_set<std::string> taken;
  for (NodeId id = 0; id < first; ++id) taken.insert(graph[id].name);
  for (NodeId id = first; id < graph.input_count; ++id) {
    std::string& name = graph.nodes[id].name;
    if (name.empty()) name = absl::StrCat("constant", id - first);
    while (!taken.insert(name).second) absl::StrAppend(&name, "_", id);
  }
}

// Puts the nodes in that order.
void Reorder(Graph& graph, const std::vector<NodeId>& order) {
  std::vector<NodeId> position(order.size());
  std::vector<Node> nodes;
  nodes.reserve(order.size());
  for (NodeId id : order) {
    position[id] = static_cast<NodeId>(nodes.size());
    nodes.push_back(std::move(graph.nodes[id]));
    for (NodeId& operand : nodes.back().operands) operand = position[operand];
  }
  graph.nodes = std::move(nodes);
  for (Graph::Output& output : graph.outputs) output.value = position[output.value];
  for (Graph::Update& update : graph.updates) update.value = position[update.value];
}

Model Lift(Graph graph);

// Turns the large constants in a kernel's body into constants of `graph`, at its end.
void HoistFromBody(Graph& graph, NodeId kernel) {
  Model body = Lift(*graph[kernel].body);
  for (const Weight& weight : body.weights) {
    graph.nodes[kernel].operands.push_back(graph.size());
    graph.nodes.push_back({.op = Op::kConstant,
                           .type = Type::Of(weight.type()),
                           .literal = std::make_shared<const Tensor>(*weight.Dense())});
  }
  graph.nodes[kernel].body = std::make_shared<const Graph>(std::move(body.graph));
}

Model Lift(Graph graph) {
  std::vector<NodeId> order;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].body != nullptr && HasLargeConstant(*graph[id].body)) HoistFromBody(graph, id);
    order.push_back(id);
  }
  std::ranges::stable_partition(
      order, [&](NodeId id) { return id < graph.input_count || IsLarge(graph[id]); });
  Reorder(graph, order);

  Model model;
  const NodeId first = graph.input_count;
  for (NodeId id = first; id < graph.size() && IsLarge(graph[id]); ++id, ++graph.input_count) {
    Node& node = graph.nodes[id];
    model.weights.push_back(*std::exchange(node.literal, nullptr));
    node.op = Op::kInput;
    node.def = &Definition(Op::kInput);
    node.attributes = {};
  }
  NameInputs(graph, first);
  model.graph = std::move(graph);
  return model;
}

}  // namespace

absl::StatusOr<Model> LiftConstants(Graph graph) {
  if (!HasLargeConstant(graph)) return Model{.graph = std::move(graph)};
  // An Assign to a constant must stay an error, and would be legal once the constant is an input.
  if (!IsFunctional(graph)) {
    ABSL_ASSIGN_OR_RETURN(graph, Functionalize(graph));
  }
  return Lift(std::move(graph));
}

}  // namespace kiln
