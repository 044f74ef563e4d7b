// Clustering needs no search for cycles. A sweep gives each cluster a level, such that an edge that
// cannot be fused always leads to a higher one, and merges only clusters of the same level. Every
// edge that remains then climbs, so no path comes back. Sweeps alternate: a backward one sinks each
// cluster into its earliest consumer, and a forward one hoists it into its latest producer.

#include "compiler/passes/cluster.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "compiler/passes/buckets.h"
#include "compiler/passes/cost.h"
#include "compiler/passes/outline.h"
#include "compiler/passes/roles.h"

namespace kiln {
namespace {

// A scalar with more readers, such as a learning rate, would glue unrelated kernels together.
constexpr int kMaxScalarReaders = 16;

// What fusing an edge saves.
enum class Gain : uint8_t { kNone, kFewBytes, kManyBytes };

struct Edge {
  NodeId from;
  NodeId to;
  Gain gain;
  // Whether `from` is much of what `to` reads, so that its readers gain from sharing a kernel.
  bool bulk;
};

enum class Direction : uint8_t { kBackward, kForward };

std::vector<Edge> FindEdges(const Graph& graph, const std::vector<Role>& roles) {
  std::vector<Edge> edges;
  std::vector<double> elements(graph.size());
  std::vector<int> readers(graph.size());
  for (NodeId to = 0; to < graph.size(); ++to) {
    double domain = elements[to] = EstimateElements(graph[to].type.tensor);
    if (roles[to] == Role::kRepeated) continue;
    for (NodeId operand : graph[to].operands) domain = std::max(domain, elements[operand]);
    const bool fusible = roles[to] == Role::kFusible;
    ForEachSource(graph, roles, to, [&](NodeId from) {
      const Gain gain = IsReduction(graph[from].op) ? Gain::kFewBytes : Gain::kManyBytes;
      edges.push_back({from, to, fusible && roles[from] == Role::kFusible ? gain : Gain::kNone,
                       fusible && elements[from] > 1 && 2 * elements[from] >= domain});
      ++readers[from];
    });
  }
  for (Edge& edge : edges) {
    if (elements[edge.from] == 1 && elements[edge.to] > 1 &&
        readers[edge.from] > kMaxScalarReaders) {
      edge.gain = Gain::kNone;
    }
  }
  return edges;
}

// Clusters, each known by one of its nodes.
class Clusters {
 public:
  Clusters(const Graph& graph, const std::vector<Role>& roles)
      : roles_(roles),
        edges_(FindEdges(graph, roles)),
        parent_(graph.size()),
        level_(graph.size()) {
    std::iota(parent_.begin(), parent_.end(), 0);
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      if (roles[id] != Role::kRepeated) order_.push_back(id);
    }
  }

  NodeId Find(NodeId id) {
    while (parent_[id] != id) id = parent_[id] = parent_[parent_[id]];
    return id;
  }

  // Fuses edges that gain at least `least`. Sweeps must alternate, starting backward.
  void Sweep(Direction direction, Gain least) {
    direction_ = direction;
    least_ = least;
    std::erase_if(edges_, [&](const Edge& edge) { return Find(edge.from) == Find(edge.to); });
    const Buckets edges_of(edges_.size(), parent_.size(),
                           [&](int i) { return Find(Near(edges_[i])); });
    latest_reader_.assign(parent_.size(), kNoNode);
    int levels = 0;
    for (NodeId cluster : order_) {
      level_[cluster] = ChooseLevel(cluster, edges_of[cluster]);
      levels = std::max(levels, level_[cluster] + 1);
      for (int edge : edges_of[cluster]) MergeAlong(cluster, edges_[edge]);
    }
    TurnAround(levels);
  }

 private:
  // The end that a sweep reaches second, and the one that it has passed by then.
  NodeId Near(const Edge& edge) const {
    return direction_ == Direction::kForward ? edge.to : edge.from;
  }
  NodeId Far(const Edge& edge) const {
    return direction_ == Direction::kForward ? edge.from : edge.to;
  }
  int LevelOf(NodeId id) { return id == kNoNode ? -1 : level_[Find(id)]; }
  bool Fuses(const Edge& edge) const { return edge.gain >= least_; }
  bool Shares(const Edge& edge) const { return edge.bulk && direction_ == Direction::kForward; }

  // Fusible clusters have the odd levels, so nothing else ever shares a level with one.
  int ChooseLevel(NodeId cluster, absl::Span<const int> edges) {
    int level = 0, neighbour = -1, sibling = -1;
    for (int i : edges) {
      const Edge& edge = edges_[i];
      level = std::max(level, LevelOf(Far(edge)) + (Fuses(edge) ? 0 : 1));
      if (Fuses(edge)) neighbour = std::max(neighbour, LevelOf(Far(edge)));
      if (Shares(edge)) sibling = std::max(sibling, LevelOf(latest_reader_[edge.from]));
    }
    if ((level % 2 == 1) != (roles_[cluster] == Role::kFusible)) ++level;
    // With no neighbour to join, a cluster waits for another that reads the same data.
    return neighbour == level ? level : std::max(level, sibling);
  }

  void MergeAlong(NodeId cluster, const Edge& edge) {
    const int level = level_[cluster];
    if (Fuses(edge) && LevelOf(Far(edge)) == level) Merge(cluster, Far(edge));
    if (!Shares(edge)) return;
    NodeId& sibling = latest_reader_[edge.from];
    if (LevelOf(sibling) == level) Merge(cluster, sibling);
    if (LevelOf(sibling) < level) sibling = cluster;
  }

  void Merge(NodeId cluster, NodeId other) {
    const NodeId root = Find(other);
    parent_[Find(cluster)] = root;
  }

  // The next sweep starts from the highest level, and so meets the most urgent clusters first.
  void TurnAround(int levels) {
    const Buckets by_level(order_.size(), levels, [&](int i) {
      return parent_[order_[i]] == order_[i] ? level_[order_[i]] : -1;
    });
    std::vector<NodeId> order;
    order.reserve(by_level.all().size());
    for (int i : by_level.all()) order.push_back(order_[i]);
    order_.assign(order.rbegin(), order.rend());
  }

  const std::vector<Role>& roles_;
  std::vector<Edge> edges_;
  std::vector<NodeId> parent_;
  std::vector<int> level_;
  // Of the clusters, for the next sweep.
  std::vector<NodeId> order_;

  Direction direction_ = Direction::kBackward;
  Gain least_ = Gain::kManyBytes;
  // For each value, the cluster of the highest level so far that reads it in bulk.
  std::vector<NodeId> latest_reader_;
};

// Numbers the groups in the order of their last nodes.
Partition NumberGroups(std::vector<Role> roles, absl::FunctionRef<NodeId(NodeId)> cluster_of,
                       absl::FunctionRef<std::string_view(NodeId)> why_plain) {
  const NodeId size = roles.size();
  const auto is_computed = [&](NodeId id) {
    return roles[id] != Role::kInMemory && roles[id] != Role::kRepeated;
  };
  std::vector<NodeId> last(size);
  for (NodeId id = 0; id < size; ++id) last[cluster_of(id)] = id;

  Partition partition = {.group_of = std::vector<int>(size, Partition::kNoGroup)};
  for (NodeId id = 0; id < size; ++id) {
    if (!is_computed(id) || last[cluster_of(id)] != id) continue;
    partition.group_of[id] = partition.plain_reasons.size();
    partition.plain_reasons.push_back(why_plain(id));
  }
  for (NodeId id = 0; id < size; ++id)
    partition.group_of[id] = partition.group_of[last[cluster_of(id)]];
  partition.roles = std::move(roles);
  return partition;
}

}  // namespace

LaunchList Cluster(Graph graph, const PassContext& context) {
  const Repeat repeat = context.flags.Runs("recompute") ? Repeat::kCheapOps : Repeat::kViews;
  const std::vector<Role> roles = AssignRoles(graph, context.target, repeat);

  // Heavy edges choose first, so that a reduction stays with the data that it reads.
  Clusters clusters(graph, roles);
  for (Gain least : {Gain::kManyBytes, Gain::kFewBytes}) {
    clusters.Sweep(Direction::kBackward, least);
    clusters.Sweep(Direction::kForward, least);
  }

  const auto why_plain = [&](NodeId id) -> std::string_view {
    if (roles[id] == Role::kFusible) return "";
    if (roles[id] == Role::kAlone) return WhyAlone(graph, graph[id], context.target);
    const bool has_company = absl::c_any_of(graph[id].operands, [&](NodeId operand) {
      return roles[operand] == Role::kRepeated && graph[operand].op != Op::kConstant;
    });
    return has_company ? "" : "it is a library call";
  };
  const Partition partition =
      NumberGroups(roles, [&](NodeId id) { return clusters.Find(id); }, why_plain);
  return Outline(std::move(graph), partition);
}

LaunchList ListUnfused(Graph graph) {
  const Partition partition = NumberGroups(
      UnfusedRoles(graph), [](NodeId id) { return id; },
      [](NodeId) { return "clustering is off"; });
  return Outline(std::move(graph), partition);
}

}  // namespace kiln
