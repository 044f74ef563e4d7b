// Two sweeps. The first spells out every write as an Assign node of the graph itself; the second
// follows the nodes in order, keeping each input's current value.

#include "compiler/ir/functionalize.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/rewrite.h"

namespace kiln {
namespace {

// True for a composite or a kernel that the first sweep has to open.
bool HidesEffects(const Node& node) {
  if (node.body) return !node.body->updates.empty() || !IsFunctional(*node.body);
  return node.def->writes != nullptr && node.def->writes(node.attributes);
}

Value ExposeKernelWrites(Builder& b, Node kernel, Operands operands) {
  absl::StatusOr<Graph> body = Functionalize(*kernel.body);
  if (!body.ok()) return b.Fail(body.status().message());
  std::vector<Value> results(body->outputs.size());
  const std::vector<Graph::Update> updates = std::exchange(body->updates, {});
  for (const Graph::Update& update : updates) {
    body->outputs.push_back({update.value, (*body)[update.value].name});
  }
  kernel.body = std::make_shared<const Graph>(*std::move(body));
  const Value pure = b.Copy(kernel, operands);
  if (updates.empty()) return pure;

  int64_t index = 0;
  for (Value& result : results) result = Element(pure, index++);
  for (const Graph::Update& update : updates) {
    b.Add(Op::kAssign, {operands[update.input], Element(pure, index++)});
  }
  return b.Add(Op::kMakeTuple, results);
}

Value ExposeWrites(Builder& b, const Node& node, Operands operands) {
  if (!HidesEffects(node)) return b.Copy(node, operands);
  return node.body ? ExposeKernelWrites(b, node, operands) : b.ExpandOnce(node, operands);
}

class EffectRemover {
 public:
  explicit EffectRemover(const Graph& graph) : graph_(graph), b_(graph.name) {}

  absl::StatusOr<Graph> Run() && {
    for (const auto& [left, right] : graph_.constraints) b_.RequireEqual(left, right);
    bindings_.reserve(graph_.size());
    for (const Node& node : graph_.nodes) {
      b_.SetSource(node);
      bindings_.push_back(Bind(node));
      ABSL_RETURN_IF_ERROR(b_.status());
    }
    b_.SetSource({});
    for (const auto& [value, name] : graph_.outputs) b_.Output(bindings_[value].value, name);
    std::vector<Value> last(graph_.input_count);
    for (NodeId input = 0; input < graph_.input_count; ++input)
      last[input] = bindings_[input].value;
    for (const auto& [input, value] : graph_.updates) last[input] = bindings_[value].value;
    for (NodeId input = 0; input < graph_.input_count; ++input) {
      if (last[input].id != input) b_.Update({&b_, input}, last[input]);
    }
    return std::move(b_).Finish();
  }

 private:
  // What a node of the old graph stands for. An input's binding changes with each Assign.
  struct Binding {
    Value value;
    // The input that an Assign to this node overwrites.
    NodeId target = kNoNode;
    // For a MakeTuple, where its elements begin in `elements_`.
    int64_t first_element = -1;
  };

  Binding Bind(const Node& node) {
    switch (node.op) {
      case Op::kInput:
        return {b_.Copy(node, {}), static_cast<NodeId>(bindings_.size())};
      case Op::kInitialState:
      case Op::kUpdateState:
        return {};
      case Op::kLoad:
      case Op::kDepend:
        return Operand(node, 0);
      case Op::kAssign:
        return Assign(Operand(node, 0), Operand(node, 1).value, node.shape());
      case Op::kReshape:
        return {Keep(node), Operand(node, 0).target};
      case Op::kMakeTuple:
        for (const NodeId operand : node.operands) elements_.push_back(bindings_[operand]);
        return {.first_element = std::ssize(elements_) - std::ssize(node.operands)};
      case Op::kTupleGetItem:
        if (Operand(node, 0).first_element < 0) return {Keep(node)};
        return elements_[Operand(node, 0).first_element + node.attributes.Int("index")];
      default:
        return {Keep(node)};
    }
  }

  Binding Operand(const Node& node, int index) const { return bindings_[node.operands[index]]; }

  Value Keep(const Node& node) {
    operands_.clear();
    for (const NodeId operand : node.operands) operands_.push_back(bindings_[operand].value);
    return b_.Copy(node, operands_);
  }

  Binding Assign(const Binding& destination, Value value, const Shape& shape) {
    const NodeId input = destination.target;
    if (input == kNoNode) return {b_.Fail("writes to a value that is not an input of the graph")};
    value = BroadcastTo(value, shape);
    bindings_[input].value = Reshape(value, graph_[input].shape());
    return {value, input};
  }

  const Graph& graph_;
  Builder b_;
  std::vector<Binding> bindings_;
  std::vector<Binding> elements_;
  std::vector<Value> operands_;
};

}  // namespace

bool IsFunctional(const Graph& graph) {
  return std::ranges::none_of(graph.nodes, [](const Node& node) {
    const bool structural = node.op >= Op::kMakeTuple && node.op <= Op::kDepend;
    return (structural && node.op != Op::kTupleGetItem) || HidesEffects(node);
  });
}

absl::StatusOr<Graph> Functionalize(const Graph& graph) {
  if (IsFunctional(graph)) return graph;
  if (std::ranges::none_of(graph.nodes, HidesEffects)) return EffectRemover(graph).Run();
  ABSL_ASSIGN_OR_RETURN(const Graph exposed, Rewrite(graph, ExposeWrites));
  return EffectRemover(exposed).Run();
}

}  // namespace kiln
