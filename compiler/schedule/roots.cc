#include "compiler/schedule/roots.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "compiler/epilogue.h"
#include "compiler/schedule/cost.h"

namespace kiln::schedule {
namespace {

// A value that costs more than this is not computed twice.
constexpr int kMaxRecomputedCost = 12;
// On a CPU, one that costs more than this is not computed again for each row.
constexpr int kMaxRepeatedCost = 7;
// Counted as a tree, which bounds both an expression's depth and the work of lowering it.
constexpr int kMaxExpressionSize = 256;

int AddBuffer(RootedGraph& graph, Buffer buffer) {
  graph.buffers.push_back(std::move(buffer));
  return graph.buffers.size() - 1;
}

int AddTemporaryBuffer(RootedGraph& graph, NodeId like) {
  return AddBuffer(graph, {Buffer::Kind::kTemporary, graph.nodes[like].type.tensor.bytes()});
}

// Has `value` computed straight into `buffer`, or copied there if it lives somewhere else.
NodeId Deliver(RootedGraph& graph, NodeId value, int buffer) {
  const NodeId storage = graph.Storage(value);
  if (graph.HasBuffer(storage)) return graph.AddCopy(value, buffer);
  graph.facts[storage].buffer = buffer;
  return storage;
}

bool HasStepOtherThan(const Node& node, bool (*accepts)(const Dim&)) {
  return node.op == Op::kSlice && !std::ranges::all_of(node.attributes.Dims("step"), accepts);
}

// Follows an operand of `call` down through the views that the library can take as strides.
RootedGraph::Source FindSource(RootedGraph& graph, NodeId operand, Op call) {
  const Shape extents = graph.nodes[operand].shape();
  RootedGraph::Source source{operand, DenseIndex(extents)};
  RootedGraph::Source usable = source;
  while (true) {
    const Node& view = graph.nodes[source.node];
    if (!IsView(view.op) || view.op == Op::kBroadcastTo) break;
    if (!IsLibraryCall(call) && view.op != Op::kReshape) break;
    if (HasStepOtherThan(view, [](const Dim& step) { return step == 1; })) break;
    const NodeId below = view.operands[0];
    std::optional<Index> index =
        Compose(source.index, extents, view.shape(), ViewLayout(view, graph.nodes[below].shape()))
            .index;
    if (!index) break;
    source = {below, *std::move(index)};
    const auto is_dense = [&](int d) { return extents[d] == 1 || source.index.strides[d] == 1; };
    const int rank = extents.size();
    if (call != Op::kMatMul || is_dense(rank - 1) || is_dense(rank - 2)) usable = source;
  }
  // Constants live in the generated code, where a library cannot see them.
  if (graph.nodes[usable.node].op == Op::kConstant) {
    usable.node = graph.AddCopy(usable.node, AddTemporaryBuffer(graph, usable.node));
  }
  graph.MakeRoot(usable.node);
  return usable;
}

// Replaces a Concat's operands by roots that each write one window of its buffer.
void SplitIntoPieces(RootedGraph& graph, NodeId concat) {
  const int axis = graph.nodes[concat].attributes.Int("axis");
  Index window{0, DenseStrides(graph.nodes[concat].shape())};
  for (int i = 0; i < graph.nodes[concat].operands.size(); ++i) {
    const NodeId piece = graph.AddCopy(graph.nodes[concat].operands[i], graph.facts[concat].buffer);
    graph.nodes[concat].operands[i] = piece;
    graph.facts[piece].window = window;
    window.offset = window.offset + graph.nodes[piece].shape()[axis] * window.strides[axis];
  }
}

// The call writes the epilogue's last value, which so becomes another shape of the call's buffer.
void HandToLibrary(RootedGraph& graph, const Epilogue& epilogue) {
  const NodeId call = epilogue.chain.front();
  RootedGraph::Facts& facts = graph.facts[call];
  facts.epilogue = {epilogue.bias != kNoNode, epilogue.residual != kNoNode, epilogue.relu};
  for (NodeId addend : {epilogue.bias, epilogue.residual}) {
    if (addend != kNoNode) graph.nodes[call].operands.push_back(addend);
  }
  if (epilogue.transpose != kNoNode) {
    const Node& transpose = graph.nodes[epilogue.transpose];
    const std::vector<int64_t> perm = transpose.attributes.Ints("perm");
    const std::vector<Dim> strides = DenseStrides(transpose.shape());
    facts.window = {0, strides};
    for (int i = 0; i < perm.size(); ++i) facts.window->strides[perm[i]] = strides[i];
  }
  for (NodeId id : std::span(epilogue.chain).subspan(1)) {
    graph.nodes[id].op = Op::kReshape;
    graph.nodes[id].operands = {call};
  }
}

void MarkWhatNeedsMemory(RootedGraph& graph, NodeId id, const Machine& machine) {
  const Op op = graph.nodes[id].op;
  const auto operands = graph.nodes[id].operands;
  const bool calls_library = IsLibraryCall(op) || op == Op::kScatter || op == Op::kCumSum ||
                             (op == Op::kGather && machine.chip);
  if (IsReduction(op) || calls_library || op == Op::kConcat) graph.MakeRoot(id);
  if (op == Op::kConcat) SplitIntoPieces(graph, id);
  // Compose cannot follow a position that depends on data or that runs backwards.
  if (op == Op::kGather ||
      HasStepOtherThan(graph.nodes[id], [](const Dim& step) { return step.constant() > 0; })) {
    graph.MakeRoot(graph.Storage(operands[0]));
  }
  if (!calls_library) return;
  for (int i = 0; i < operands.size(); ++i) {
    // On a CPU, a Scatter's first operand is computed where the result goes, and updated there.
    const bool in_place = op == Op::kScatter && i == 0 && !machine.chip;
    RootedGraph::Source source =
        in_place ? RootedGraph::Source{graph.AddCopy(operands[i], graph.facts[id].buffer)}
                 : FindSource(graph, operands[i], i < 2 ? op : Op::kAdd);
    graph.facts[id].sources.push_back(std::move(source));
  }
}

// Whether `user` repeats `operand` although it varies along the last axis, so that no loop order
// would compute it just once.
bool IsRepeatedAcrossRows(const Node& operand, const Node& user) {
  return (IsElementwise(user.op) || user.op == Op::kBroadcastTo) && !operand.shape().empty() &&
         operand.shape().back() != 1 &&
         operand.type.tensor.elements() != user.type.tensor.elements();
}

void MarkWhatIsCostly(RootedGraph& graph, const std::vector<int>& users, const Machine& machine) {
  const int max_repeated_cost = machine.chip ? kMaxRecomputedCost : kMaxRepeatedCost;
  std::vector<int> cost(users.size());
  std::vector<int> size(users.size());
  for (NodeId id = 0; id < users.size(); ++id) {
    const Node& node = graph.nodes[id];
    cost[id] = OpCost(node.op);
    size[id] = 1;
    const Dim elements = node.type.tensor.elements();
    for (NodeId operand : node.operands) {
      const Node& producer = graph.nodes[operand];
      if (!graph.HasBuffer(operand) && cost[operand] > max_repeated_cost &&
          IsRepeatedAcrossRows(producer, node)) {
        graph.MakeRoot(operand);
      }
      const bool is_inline = !graph.HasBuffer(operand);
      const bool is_amortized = !IsView(node.op) && producer.type.tensor.elements() != elements;
      cost[id] += is_inline && !is_amortized ? cost[operand] : 1;
      size[id] += is_inline ? size[operand] : 1;
    }
    // A scalar is computed once per nest, however often it is used.
    const bool is_shared = users[id] > 1 && elements != 1 && cost[id] > kMaxRecomputedCost;
    if (is_shared || size[id] > kMaxExpressionSize) graph.MakeRoot(id);
  }
}

// Decided here, once, so that a value has the same bits in every nest that recomputes it.
void MarkContractions(RootedGraph& graph, const std::vector<int>& users) {
  for (const Node& sum : graph.nodes) {
    const bool is_reduction = sum.op == Op::kReduceSum;
    if (!IsFloat(sum.dtype()) || !(is_reduction || sum.op == Op::kAdd || sum.op == Op::kSub)) {
      continue;
    }
    const auto product = std::ranges::find_if(sum.operands, [&](NodeId id) {
      return graph.nodes[id].op == Op::kMul && users[id] == 1 && !graph.HasBuffer(id) &&
             (is_reduction || graph.nodes[id].shape() == sum.shape());
    });
    if (product != sum.operands.end()) graph.facts[*product].is_contracted = true;
  }
}

}  // namespace

void RootedGraph::MakeRoot(NodeId id) {
  if (HasBuffer(id)) return;
  if (nodes[id].op != Op::kConstant) {
    facts[id].buffer = AddTemporaryBuffer(*this, id);
    return;
  }
  facts[id].buffer =
      AddBuffer(*this, {Buffer::Kind::kConstant, nodes[id].type.tensor.bytes(), nodes[id].literal});
  facts[id].step = kBeforeAllSteps;
}

NodeId RootedGraph::AddTemporary(DType dtype) {
  nodes.push_back({.op = Op::kInput, .type = {.tensor = {dtype, {}}}});
  facts.push_back({.buffer = AddTemporaryBuffer(*this, nodes.size() - 1)});
  return nodes.size() - 1;
}

NodeId RootedGraph::AddCopy(NodeId source, int buffer) {
  nodes.push_back({.op = Op::kReshape, .operands = {source}, .type = nodes[source].type});
  facts.push_back({.buffer = buffer});
  return nodes.size() - 1;
}

NodeId RootedGraph::Storage(NodeId id) const {
  while (nodes[id].op == Op::kReshape && !HasBuffer(id)) id = nodes[id].operands[0];
  return id;
}

std::vector<NodeId> RootedGraph::Leaves(NodeId root) const {
  std::vector<NodeId> leaves;
  if (CallsLibrary(root)) {
    for (const Source& source : facts[root].sources) leaves.push_back(source.node);
    return leaves;
  }
  absl::flat_hash_set<NodeId> seen;
  for (std::vector<NodeId> pending = {root}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    for (NodeId operand : nodes[id].operands) {
      if (seen.insert(operand).second) (HasBuffer(operand) ? leaves : pending).push_back(operand);
    }
  }
  return leaves;
}

RootedGraph ChooseRoots(Graph graph, const Machine& machine) {
  std::vector<int> users(graph.size());
  for (const Node& node : graph.nodes) {
    for (NodeId operand : node.operands) ++users[operand];
  }

  const std::vector<Epilogue> epilogues =
      FindEpilogues(graph, [&](NodeId) { return !machine.chip; });
  RootedGraph rooted{std::move(graph.nodes), std::vector<RootedGraph::Facts>(users.size())};
  for (const Epilogue& epilogue : epilogues) HandToLibrary(rooted, epilogue);
  const auto add_argument = [&](NodeId like) {
    return AddBuffer(rooted, {Buffer::Kind::kArgument, rooted.nodes[like].type.tensor.bytes()});
  };
  for (NodeId id = 0; id < graph.input_count; ++id) {
    rooted.facts[id] = {.buffer = add_argument(id), .step = RootedGraph::kBeforeAllSteps};
  }
  for (const Graph::Output& output : graph.outputs) add_argument(output.value);
  for (NodeId id = graph.input_count; id < users.size(); ++id) {
    const Node& node = rooted.nodes[id];
    if (node.op == Op::kConstant && node.literal->elements() != 1) rooted.MakeRoot(id);
  }

  for (int i = 0; i < graph.outputs.size(); ++i) {
    Deliver(rooted, graph.outputs[i].value, graph.input_count + i);
  }
  for (const Graph::Update& update : graph.updates) {
    const int buffer = AddTemporaryBuffer(rooted, update.value);
    rooted.updates.push_back({update.input, Deliver(rooted, update.value, buffer)});
  }
  for (NodeId id = graph.input_count; id < users.size(); ++id)
    MarkWhatNeedsMemory(rooted, id, machine);
  MarkWhatIsCostly(rooted, users, machine);
  MarkContractions(rooted, users);
  return rooted;
}

}  // namespace kiln::schedule
