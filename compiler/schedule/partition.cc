// Roots are taken in dependency order. Each one tries to join a recent nest that touches the same
// data, which works if Lower finds everything that it needs from that nest at the right position;
// otherwise it starts a nest. A reduction that its nest cannot finish comes round again, as a
// smaller reduction of the partial results.

#include "compiler/schedule/partition.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <queue>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/schedule/admit.h"
#include "compiler/schedule/library_call.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/tile.h"

namespace kiln::schedule {
namespace {

// These keep scheduling and code generation linear in the size of the kernel.
constexpr int kMaxNestsTried = 4;
constexpr int kMaxMembers = 32;
constexpr int kMaxInstructions = 512;

// The first reduction to join a nest decides what its rows are, so those that fuse best go first.
// Finishing a reduction closes its nest to others, so that goes last.
enum class Urgency : uint8_t { kFirst, kAfterRowReductions, kLast };

class Partitioner {
 public:
  Partitioner(RootedGraph& graph, const Machine& machine) : graph_(graph), machine_(machine) {}

  absl::StatusOr<std::vector<Step>> Run() {
    std::vector<std::vector<NodeId>> dependents(graph_.nodes.size());
    std::vector<int> missing(graph_.nodes.size());
    for (NodeId root = 0; root < missing.size(); ++root) {
      if (!graph_.HasBuffer(root) || IsPlaced(root)) continue;
      for (NodeId leaf : graph_.Leaves(root)) {
        if (IsPlaced(leaf)) continue;
        dependents[leaf].push_back(root);
        ++missing[root];
      }
      if (missing[root] == 0) Enqueue(root);
    }

    while (!ready_.empty()) {
      const auto [urgency, root] = ready_.top();
      ready_.pop();
      const bool may_split = urgency != Urgency::kLast || ReducePartialsInstead(root);
      ABSL_RETURN_IF_ERROR(Place(root, may_split));
      if (!IsPlaced(root)) {
        ready_.emplace(Urgency::kLast, root);
        continue;
      }
      for (NodeId dependent : dependents[root]) {
        if (--missing[dependent] == 0) Enqueue(dependent);
      }
    }
    for (int step = 0; step < steps_.size(); ++step) Close(step);
    return std::move(steps_);
  }

 private:
  bool IsPlaced(NodeId id) const { return graph_.facts[id].step != RootedGraph::kUnplaced; }

  void Enqueue(NodeId root) {
    const Node& node = graph_.nodes[root];
    const bool waits = IsReduction(node.op) && !ReducesWholeRows(graph_, root);
    ready_.emplace(waits ? Urgency::kAfterRowReductions : Urgency::kFirst, root);
  }

  absl::Status Place(NodeId root, bool may_split) {
    const std::vector<NodeId> leaves = graph_.Leaves(root);
    int earliest = RootedGraph::kBeforeAllSteps;
    for (NodeId leaf : leaves) earliest = std::max(earliest, graph_.facts[leaf].step);

    const Node& node = graph_.nodes[root];
    // A Scatter into nothing still has indices to refuse.
    if (node.op == Op::kConcat || (node.type.tensor.elements() == 0 && node.op != Op::kScatter)) {
      graph_.facts[root].step = earliest;
      return absl::OkStatus();
    }
    if (graph_.CallsLibrary(root)) {
      graph_.facts[root].step = steps_.size();
      steps_.emplace_back(MakeLibraryCall(graph_, root));
      return absl::OkStatus();
    }

    std::optional<int> step = Join(root, may_split, leaves, earliest);
    if (!step) {
      ABSL_ASSIGN_OR_RETURN(step, StartNest(root, may_split));
    }
    for (NodeId leaf : leaves) last_reader_[leaf] = *step;
    return absl::OkStatus();
  }

  std::optional<int> Join(NodeId root, bool may_split, const std::vector<NodeId>& leaves,
                          int earliest) {
    absl::btree_set<int, std::greater<>> candidates = {earliest};
    for (NodeId leaf : leaves) {
      const auto reader = last_reader_.find(leaf);
      if (reader != last_reader_.end() && reader->second > earliest) {
        candidates.insert(reader->second);
      }
    }
    // Finishing a reduction is little work, which is not worth a step of its own.
    const bool must_share = may_split;
    if (!must_share) candidates.insert(steps_.size() - 1);
    int tries = 0;
    for (int step : candidates) {
      const auto open = drafts_.find(step);
      if (open == drafts_.end() || open->second.members.size() >= kMaxMembers) continue;
      if (++tries > kMaxNestsTried) break;
      Draft draft{open->second.axes, open->second.members, open->second.splits_rows};
      if (Admit(graph_, root, may_split, machine_, draft) && !Lower(graph_, step, draft) &&
          (draft.last_member_shares || !must_share) &&
          draft.instructions.size() <= kMaxInstructions && !HasTooManyBuffers(draft)) {
        Commit(step, std::move(draft));
        return step;
      }
    }
    return std::nullopt;
  }

  bool HasTooManyBuffers(const Draft& draft) const {
    if (!machine_.chip) return false;
    absl::btree_set<int> buffers;
    for (const Instruction& access : draft.instructions) {
      if (access.Reads() || access.Writes()) buffers.insert(access.buffer);
    }
    return buffers.size() > machine_.chip->max_buffers;
  }

  absl::StatusOr<int> StartNest(NodeId root, bool may_split) {
    while (true) {
      const int step = steps_.size();
      Draft draft = EmptyDraftFor(graph_, root);
      const std::optional<NodeId> obstacle =
          Admit(graph_, root, may_split, machine_, draft) ? Lower(graph_, step, draft) : root;
      if (!obstacle) {
        steps_.emplace_back();
        Commit(step, std::move(draft));
        return step;
      }
      if (graph_.HasBuffer(*obstacle)) {
        return absl::UnimplementedError(absl::StrCat(
            "the shape of a ", graph_.nodes[root].type.ToString(), " is too intricate to index"));
      }
      // In a nest of its own, a node's coordinates are the loops themselves.
      graph_.MakeRoot(*obstacle);
      ABSL_RETURN_IF_ERROR(StartNest(*obstacle, may_split).status());
    }
  }

  void Commit(int step, Draft draft) {
    const Member& member = draft.members.back();
    if (member.partial != kNoNode) unfinished_[member.root] = member;
    graph_.facts[member.partial == kNoNode ? member.root : member.partial].step = step;
    drafts_[step] = std::move(draft);
  }

  void Close(int step) {
    auto open = drafts_.extract(step);
    if (!open) return;
    const std::vector<Member> members = open.mapped().members;
    const Dim rows = ElementCount(open.mapped().Extents(false));
    TiledNest tiled = Tile(std::move(open.mapped()), machine_);
    for (const Member& member : members) {
      if (member.partial == kNoNode) continue;
      const Dim count = member.placement == Placement::kColumnReduction ? tiled.nest.Items()
                        : member.placement == Placement::kFullReduction ? rows * tiled.chunks
                                                                        : tiled.chunks;
      TensorType& type = graph_.nodes[member.partial].type.tensor;
      type.shape = {count, graph_.nodes[member.root].type.tensor.elements()};
      graph_.buffers[graph_.facts[member.partial].buffer].bytes = type.bytes();
    }
    steps_[step] = std::move(tiled.nest);
  }

  // Turns an unfinished reduction into one over its partial results, and says whether there may be
  // so many of those that it pays to split them too.
  bool ReducePartialsInstead(NodeId root) {
    const Member member = unfinished_.at(root);
    Close(graph_.facts[member.partial].step);
    Node& node = graph_.nodes[root];
    node.operands = {member.partial};
    node.attributes.Set("axis", std::vector<Dim>{0});
    if (graph_.nodes[member.partial].shape()[0] == 1) node.op = Op::kReshape;
    return member.placement == Placement::kFullReduction;
  }

  using Ready = std::pair<Urgency, NodeId>;

  RootedGraph& graph_;
  const Machine& machine_;
  std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready_;
  std::vector<Step> steps_;
  // The nests that roots may still join, by step.
  absl::flat_hash_map<int, Draft> drafts_;
  absl::flat_hash_map<NodeId, int> last_reader_;
  absl::flat_hash_map<NodeId, Member> unfinished_;
};

}  // namespace

absl::StatusOr<std::vector<Step>> Partition(RootedGraph& graph, const Machine& machine) {
  return Partitioner(graph, machine).Run();
}

LoopNest CopyNest(RootedGraph& graph, NodeId source, int buffer, const Machine& machine) {
  const NodeId copy = graph.AddCopy(source, buffer);
  Draft draft = EmptyDraftFor(graph, copy);
  draft.members.push_back({copy, Placement::kElement});
  Lower(graph, RootedGraph::kUnplaced, draft);
  return Tile(std::move(draft), machine).nest;
}

}  // namespace kiln::schedule
