#include "compiler/epilogue.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace kiln {
namespace {

constexpr size_t kMaxChain = 8;

std::vector<int> CountUses(const Graph& graph) {
  std::vector<int> uses(graph.size());
  for (const Node& node : graph.nodes) {
    for (NodeId operand : node.operands) ++uses[operand];
  }
  for (const Graph::Output& output : graph.outputs) ++uses[output.value];
  for (const Graph::Update& update : graph.updates) ++uses[update.value];
  return uses;
}

// Whether the library writes such a result as fast as a dense one.
bool WritesTransposed(Op call, const std::vector<int64_t>& perm) {
  const int rank = perm.size();
  if (call != Op::kMatMul) return call != Op::kConv2DBackpropFilter && perm == ChannelsLast(rank);
  return perm.back() >= rank - 2;
}

bool IsPositiveZero(const Node& node) {
  return node.op == Op::kConstant && node.literal->elements() == 1 &&
         node.literal->GetReal(0) == 0 && !std::signbit(node.literal->GetReal(0));
}

class Finder {
 public:
  explicit Finder(const Graph& graph) : graph_(graph), uses_(CountUses(graph)) {}

  void Visit(NodeId id) {
    const Node& node = graph_[id];
    if (IsLibraryCall(node.op)) {
      if (node.dtype() != DType::kFloat32) return;
      ending_in_[id] = epilogues_.size();
      epilogues_.push_back({.chain = {id}});
      return;
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const auto open = ending_in_.find(node.operands[i]);
      if (open == ending_in_.end() || uses_[open->first] != 1) continue;
      const int index = open->second;
      if (!Extend(epilogues_[index], id, node.operands[node.operands.size() - 1 - i])) continue;
      epilogues_[index].chain.push_back(id);
      ending_in_[id] = index;
      return;
    }
  }

  std::vector<Epilogue> Finish() && {
    for (Epilogue& epilogue : epilogues_) {
      while (graph_[epilogue.chain.back()].op == Op::kReshape) epilogue.chain.pop_back();
    }
    std::erase_if(epilogues_, [](const Epilogue& epilogue) { return epilogue.chain.size() == 1; });
    return std::move(epilogues_);
  }

 private:
  bool Extend(Epilogue& epilogue, NodeId id, NodeId other) const {
    const Node &node = graph_[id], &last = graph_[epilogue.chain.back()];
    const Op call = graph_[epilogue.chain.front()].op;
    if (epilogue.chain.size() == kMaxChain) return false;
    const bool is_transposed = epilogue.transpose != kNoNode;
    if (node.op == Op::kTranspose) {
      if (last.op != call || !WritesTransposed(call, node.attributes.Ints("perm"))) return false;
      epilogue.transpose = id;
      return true;
    }
    if (epilogue.relu || !(call == Op::kConv2D || (call == Op::kMatMul && !is_transposed))) {
      return false;
    }
    if (node.op == Op::kReshape) {
      return call == Op::kMatMul && !node.shape().empty() &&
             node.shape().back() == last.shape().back();
    }
    if (node.shape() != last.shape()) return false;
    if (node.op == Op::kMaximum) return epilogue.relu = IsPositiveZero(graph_[other]);
    if (node.op != Op::kAdd || epilogue.residual != kNoNode) return false;

    const int channels = call == Op::kConv2D && !is_transposed ? 1 : node.shape().size() - 1;
    if (epilogue.bias == kNoNode && RunsAlong(graph_[other].shape(), channels, node.shape())) {
      epilogue.bias = other;
      return true;
    }
    // After a MatMul a norm usually follows, which adds the residual at no cost.
    const bool is_stored = graph_[other].op == Op::kInput || ending_in_.contains(other);
    if (call != Op::kConv2D || !is_stored || graph_[other].shape() != node.shape()) return false;
    epilogue.residual = other;
    return true;
  }

  // Whether `operand`, broadcast to `result`, is a vector along that axis.
  static bool RunsAlong(const Shape& operand, int axis, const Shape& result) {
    const int own_axis = axis - static_cast<int>(result.size() - operand.size());
    return own_axis >= 0 && operand[own_axis] == result[axis] &&
           ElementCount(operand) == result[axis];
  }

  const Graph& graph_;
  const std::vector<int> uses_;
  std::vector<Epilogue> epilogues_;
  // For each node of a chain, its epilogue.
  absl::flat_hash_map<NodeId, int> ending_in_;
};

}  // namespace

std::vector<Epilogue> FindEpilogues(const Graph& graph, absl::FunctionRef<bool(NodeId)> may_join) {
  if (std::ranges::none_of(graph.nodes, IsLibraryCall, &Node::op)) return {};
  Finder finder(graph);
  for (NodeId id = graph.input_count; id < graph.size(); ++id) {
    if (may_join(id)) finder.Visit(id);
  }
  return std::move(finder).Finish();
}

std::vector<int64_t> ChannelsLast(int rank) {
  std::vector<int64_t> perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return perm;
}

}  // namespace kiln
