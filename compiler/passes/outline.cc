#include "compiler/passes/outline.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "compiler/passes/buckets.h"
#include "compiler/passes/cost.h"
#include "compiler/passes/fingerprint.h"
#include "compiler/passes/order.h"

namespace kiln {
namespace {

// A larger group is about to be split, and only its pieces need their order.
constexpr size_t kMaxNodesToSort = 4096;

class Outliner {
 public:
  Outliner(Graph& graph, const Partition& partition)
      : graph_(graph),
        partition_(partition),
        buffer_of_(graph.size(), kNoBuffer),
        exported_(graph.size()),
        moved_(graph.size()),
        notes_(graph.size()) {}

  LaunchList Run() && {
    list_.name = graph_.name;
    list_.input_count = graph_.input_count;
    list_.constraints = graph_.constraints;
    // A reason may be the attribute of a node that is about to move.
    list_.launches.reserve(partition_.plain_reasons.size());
    for (std::string_view reason : partition_.plain_reasons) {
      list_.launches.push_back(
          {.kind = reason.empty() ? Launch::Kind::kFused : Launch::Kind::kPlain,
           .reason = std::string(reason)});
    }
    FindExports();
    for (NodeId id = 0; id < graph_.size(); ++id) AssignBuffer(id);

    const Buckets members(graph_.size(), list_.size(), [&](NodeId id) { return GroupOf(id); });
    for (int group = 0; group < list_.size(); ++group) {
      const Node& first = graph_[members[group].front()];
      IsKernel(first.op) ? CallGivenKernel(first, list_.launches[group])
                         : BuildKernel(group, members[group]);
    }
    for (const auto& [value, name] : graph_.outputs) {
      list_.outputs.push_back({buffer_of_[value], TypeOf(value), name});
    }
    for (const auto& [input, value] : graph_.updates)
      list_.updates.push_back({input, buffer_of_[value]});
    OrderLaunches(list_);
    return std::move(list_);
  }

 private:
  // What is known of a node while a group that needs it is being built.
  struct Note {
    int group = Partition::kNoGroup;
    bool inside = false;
    NodeId position = kNoNode;
    Fingerprint fingerprint;
  };

  // The results of a composite are taken apart inside its kernel.
  int GroupOf(NodeId id) const {
    const Node& node = graph_[id];
    const bool of_composite =
        node.op == Op::kTupleGetItem && !IsKernel(graph_[node.operands[0]].op);
    return partition_.group_of[of_composite ? node.operands[0] : id];
  }

  // Of a value outside its group, whose node may have moved.
  const TensorType& TypeOf(NodeId id) const {
    return moved_[id] ? list_.buffers[buffer_of_[id]].type : graph_[id].type.tensor;
  }
  const std::string& NameOf(NodeId id) const {
    return moved_[id] ? list_.buffers[buffer_of_[id]].name : graph_[id].name;
  }

  void FindExports() {
    for (NodeId id = graph_.input_count; id < graph_.size(); ++id) {
      if (partition_.roles[id] == Role::kRepeated) continue;
      const int group = GroupOf(id);
      ForEachSource(graph_, partition_.roles, id, [&](NodeId source) {
        if (GroupOf(source) != group) exported_[source] = true;
      });
    }
    for (const Graph::Output& output : graph_.outputs) exported_[output.value] = true;
    for (const Graph::Update& update : graph_.updates) exported_[update.value] = true;
  }

  // A given kernel's buffers are consecutive, and buffer_of_ has the first.
  void AssignBuffer(NodeId id) {
    const Node& node = graph_[id];
    if (IsKernel(node.op)) {
      buffer_of_[id] = list_.buffer_count();
      for (const Type& result : *node.type.elements) list_.AddBuffer(result.tensor);
    } else if (node.op == Op::kInput || (exported_[id] && GroupOf(id) != Partition::kNoGroup)) {
      buffer_of_[id] = list_.AddBuffer(node.type.tensor, node.name);
    } else if (partition_.roles[id] == Role::kInMemory && !node.operands.empty()) {
      const int64_t offset = node.op == Op::kTupleGetItem ? node.attributes.Int("index") : 0;
      buffer_of_[id] = buffer_of_[node.operands[0]] + offset;
    }
  }

  void CallGivenKernel(const Node& node, Launch& launch) {
    launch.kind = Launch::Kind::kGiven;
    launch.body = *node.body;
    launch.origins = {node.origin};
    for (Node& inner : launch.body.nodes) inner.origin = node.origin;
    for (NodeId operand : node.operands) launch.inputs.push_back(buffer_of_[operand]);
    const BufferId first = buffer_of_[&node - graph_.nodes.data()];
    for (size_t i = 0; i < node.body->outputs.size(); ++i) launch.outputs.push_back(first + i);
  }

  // The members and the repeated nodes that they need, ascending.
  std::vector<NodeId> Gather(int group, absl::Span<const NodeId> members) {
    std::vector<NodeId> nodes(members.begin(), members.end());
    for (NodeId id : nodes) notes_[id] = {.group = group, .inside = true};
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (NodeId operand : graph_[nodes[i]].operands) {
        Note& note = notes_[operand];
        if (note.group == group) continue;
        note = {.group = group, .inside = partition_.roles[operand] == Role::kRepeated};
        if (note.inside) {
          nodes.push_back(operand);
        } else {
          note.fingerprint = Fingerprint::OfInput(TypeOf(operand));
        }
      }
    }
    const auto repeated = nodes.begin() + members.size();
    std::sort(repeated, nodes.end());
    std::inplace_merge(nodes.begin(), repeated, nodes.end());
    return nodes;
  }

  std::vector<NodeId> SortByStructure(std::vector<NodeId> nodes) {
    if (nodes.size() > kMaxNodesToSort) return nodes;
    for (NodeId id : nodes) {
      Fingerprint& fingerprint = notes_[id].fingerprint = Fingerprint::OfOp(graph_[id]);
      for (NodeId operand : graph_[id].operands)
        fingerprint.AddOperand(notes_[operand].fingerprint);
    }
    absl::c_sort(nodes, [&](NodeId a, NodeId b) {
      return std::tie(notes_[a].fingerprint, a) < std::tie(notes_[b].fingerprint, b);
    });
    return nodes;
  }

  void BuildKernel(int group, absl::Span<const NodeId> members) {
    Launch& launch = list_.launches[group];

    const std::vector<NodeId> nodes = Gather(group, members);
    const std::vector<NodeId> by_structure = SortByStructure(nodes);
    AddInputs(by_structure, launch);
    AddNodes(nodes, launch);
    for (NodeId id : by_structure) {
      if (!exported_[id]) continue;
      launch.body.outputs.push_back({notes_[id].position, NameOf(id)});
      launch.outputs.push_back(buffer_of_[id]);
    }
    launch.origins = OriginsOf(launch.body);
  }

  void AddInputs(absl::Span<const NodeId> nodes, Launch& launch) {
    std::vector<NodeId> inputs;
    for (NodeId id : nodes) {
      for (NodeId operand : graph_[id].operands) {
        Note& note = notes_[operand];
        if (note.inside || note.position != kNoNode) continue;
        note.position = launch.body.input_count++;
        inputs.push_back(operand);
      }
    }
    launch.body.nodes.reserve(inputs.size() + nodes.size());
    for (NodeId id : inputs) {
      launch.body.nodes.push_back(InputNode(TypeOf(id), NameOf(id)));
      launch.inputs.push_back(buffer_of_[id]);
    }
  }

  void AddNodes(absl::Span<const NodeId> nodes, Launch& launch) {
    for (NodeId id : nodes) {
      notes_[id].position = launch.body.size();
      moved_[id] = partition_.roles[id] != Role::kRepeated;
      if (moved_[id]) {
        launch.body.nodes.push_back(std::move(graph_.nodes[id]));
      } else {
        launch.body.nodes.push_back(graph_[id]);
      }
      for (NodeId& operand : launch.body.nodes.back().operands) operand = notes_[operand].position;
    }
  }

  // Constants are shared all over a graph, so they only count where there is nothing else.
  static std::vector<NodeId> OriginsOf(const Graph& body) {
    std::vector<NodeId> origins;
    for (const Node& node : body.nodes) {
      if (IsCountedOp(node)) origins.push_back(node.origin);
    }
    if (origins.empty()) origins.push_back(body.nodes.back().origin);
    if (!absl::c_is_sorted(origins)) absl::c_sort(origins);
    origins.erase(std::unique(origins.begin(), origins.end()), origins.end());
    return origins;
  }

  // Each member moves into its kernel.
  Graph& graph_;
  const Partition& partition_;
  LaunchList list_;
  std::vector<BufferId> buffer_of_;
  // Whether a value is needed outside its group.
  std::vector<bool> exported_;
  std::vector<bool> moved_;
  std::vector<Note> notes_;
};

}  // namespace

LaunchList Outline(Graph graph, const Partition& partition) {
  return Outliner(graph, partition).Run();
}

}  // namespace kiln
