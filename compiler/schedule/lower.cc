#include "compiler/schedule/lower.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace kiln::schedule {
namespace {

using Kind = Instruction::Kind;

// One attempt with fixed axes. After the first obstacle it only unwinds, and its results are junk.
class Lowering {
 public:
  Lowering(const RootedGraph& graph, int step, const Draft& draft)
      : graph_(graph),
        step_(step),
        extents_(draft.Extents()),
        element_(DenseIndex(extents_)),
        row_(DenseIndex(draft.Extents(false))),
        column_(DenseIndex(draft.Extents(true))) {}

  void Add(const Member& member) {
    first_of_member_ = instructions.size();
    shares = false;
    if (member.placement > Placement::kRow) return AddReduction(member);
    const Index& position = member.placement == Placement::kRow ? row_ : element_;
    const int value = Define(member.root, position);
    const RootedGraph::Facts& facts = graph_.facts[member.root];
    if (facts.window) return Store(member.root, value, Map(member.root, position, *facts.window));
    values_[{member.root, position}] = value;
    Store(member.root, value, position);
  }

  std::vector<Instruction> instructions;
  bool shares = false;
  std::optional<NodeId> obstacle;
  std::optional<AxisSplit> split;

 private:
  using Operands = decltype(Instruction::operands);

  void AddReduction(const Member& member) {
    const Node& node = graph_.nodes[member.root];
    const NodeId operand = node.operands[0];
    const Operands terms = graph_.facts[operand].is_contracted ? UseOperands(operand, element_)
                                                               : Operands{Use(operand, element_)};
    if (member.placement == Placement::kColumnReduction) {
      Emit({Kind::kAccumulate, node.dtype(), node.op, terms, graph_.facts[member.partial].buffer,
            column_, node.type.tensor.elements()});
      return;
    }
    const int value = Emit({Kind::kReduce, node.dtype(), node.op, terms});
    if (member.partial == kNoNode) {
      values_[{member.root, row_}] = value;
      return Store(member.root, value, row_);
    }
    Store(member.partial, value, row_);
    instructions.back().is_partial = true;
  }

  void Store(NodeId root, int value, Index index) {
    Emit({.kind = Kind::kStore,
          .dtype = graph_.nodes[root].dtype(),
          .operands = {value},
          .buffer = graph_.facts[root].buffer,
          .index = std::move(index)});
  }

  // The value of a node, from wherever it is to be had.
  int Use(NodeId id, const Index& position) {
    if (obstacle) return 0;
    if (const auto known = values_.find(std::pair(id, position)); known != values_.end()) {
      shares |= known->second < first_of_member_ &&
                (!position.IsUniform() || graph_.facts[id].step == step_);
      return known->second;
    }
    const Node& node = graph_.nodes[id];
    const RootedGraph::Facts& facts = graph_.facts[id];
    if (facts.step == step_) return Fail(id);
    const bool is_immediate = node.op == Op::kConstant && node.literal->elements() == 1;
    const int value = facts.step > step_ || is_immediate ? Define(id, position)
                                                         : Emit({.kind = Kind::kLoad,
                                                                 .dtype = node.dtype(),
                                                                 .buffer = facts.buffer,
                                                                 .index = position});
    values_[{id, position}] = value;
    return value;
  }

  // The value of a node, from its operands.
  int Define(NodeId id, const Index& position) {
    const Node& node = graph_.nodes[id];
    switch (node.op) {
      case Op::kConstant: {
        Instruction constant{Kind::kConstant, node.dtype()};
        std::memcpy(&constant.bits, node.literal->data(), ByteSize(node.dtype()));
        return Emit(std::move(constant));
      }
      case Op::kIota: {
        Index coordinate{0, std::vector<Dim>(node.shape().size())};
        coordinate.strides[node.attributes.Int("axis")] = 1;
        return EmitPosition(Map(id, position, coordinate));
      }
      case Op::kDimValue:
        return EmitPosition({node.attributes.Dims("value")[0], std::vector<Dim>(extents_.size())});
      case Op::kReshape:
        return Use(node.operands[0], position);
      case Op::kGather:
        return DefineGather(id, position);
      default:
        break;
    }
    if (IsView(node.op)) {
      const NodeId operand = node.operands[0];
      return Use(operand, Map(id, position, ViewLayout(node, graph_.nodes[operand].shape())));
    }
    for (int i = 0; i < node.operands.size(); ++i) {
      if (graph_.facts[node.operands[i]].is_contracted) return DefineMultiplyAdd(id, i, position);
    }
    return Emit({Kind::kCompute, node.dtype(), node.op, UseOperands(id, position)});
  }

  int DefineMultiplyAdd(NodeId sum, int product, const Index& position) {
    const Node& node = graph_.nodes[sum];
    Operands operands;
    for (NodeId factor : graph_.nodes[node.operands[product]].operands) {
      operands.push_back(UseBroadcast(sum, factor, position));
    }
    operands.push_back(UseBroadcast(sum, node.operands[1 - product], position));
    if (node.op == Op::kSub) {
      int& negated = product == 0 ? operands[2] : operands[0];
      negated = Emit({Kind::kCompute, node.dtype(), Op::kNeg, {negated}});
    }
    return Emit({Kind::kMultiplyAdd, node.dtype(), Op::kAdd, operands});
  }

  // The result's dimensions are the data's before `axis`, the indices' after the batch dimensions,
  // and the data's after `axis`.
  int DefineGather(NodeId id, const Index& position) {
    const Node& node = graph_.nodes[id];
    const Shape& data = graph_.nodes[node.operands[0]].shape();
    const int axis = node.attributes.Int("axis");
    const int batch_dims = node.attributes.Int("batch_dims");
    const int index_dims = node.shape().size() + 1 - data.size();

    Shape indices = node.shape();
    std::fill(indices.begin() + batch_dims, indices.begin() + axis, 1);
    std::fill(indices.begin() + axis + index_dims, indices.end(), 1);
    const int index = Use(node.operands[1], Map(id, position, DenseIndex(indices)));

    Index layout{0, DenseStrides(data)};
    const Dim pitch = layout.strides[axis];
    layout.strides.insert(layout.strides.erase(layout.strides.begin() + axis), index_dims, 0);
    const RootedGraph::Facts& source = graph_.facts[graph_.Storage(node.operands[0])];
    if (source.step == step_) return Fail(id);
    return Emit({Kind::kGather,
                 node.dtype(),
                 node.op,
                 {index},
                 source.buffer,
                 Map(id, position, layout),
                 pitch,
                 data[axis]});
  }

  Operands UseOperands(NodeId id, const Index& position) {
    Operands operands;
    for (NodeId operand : graph_.nodes[id].operands) {
      operands.push_back(UseBroadcast(id, operand, position));
    }
    return operands;
  }

  int UseBroadcast(NodeId user, NodeId operand, const Index& position) {
    const Shape& from = graph_.nodes[operand].shape();
    const Shape& to = graph_.nodes[user].shape();
    return Use(operand, from == to ? position : Map(user, position, BroadcastLayout(from, to)));
  }

  Index Map(NodeId id, const Index& position, const Index& layout) {
    Composition composition = Compose(position, extents_, graph_.nodes[id].shape(), layout);
    if (composition.index) return *std::move(composition.index);
    if (!obstacle) split = composition.split;
    Fail(id);
    return position;
  }

  int Fail(NodeId id) {
    if (!obstacle) obstacle = id;
    return 0;
  }

  int EmitPosition(Index index) {
    return Emit({.kind = Kind::kPosition, .dtype = DType::kInt64, .index = std::move(index)});
  }

  int Emit(Instruction instruction) {
    instructions.push_back(std::move(instruction));
    return instructions.size() - 1;
  }

  const RootedGraph& graph_;
  const int step_;
  const std::vector<Dim> extents_;
  // The dense positions over all axes, over those that count rows, and over those along a row.
  const Index element_;
  const Index row_;
  const Index column_;
  absl::flat_hash_map<std::pair<NodeId, Index>, int> values_;
  int first_of_member_ = 0;
};

}  // namespace

bool Draft::HasRows() const { return std::ranges::any_of(axes, &Axis::in_row); }

std::vector<Dim> Draft::Extents() const {
  std::vector<Dim> extents;
  for (const Axis& axis : axes) extents.push_back(axis.extent);
  return extents;
}

std::vector<Dim> Draft::Extents(bool in_row) const {
  std::vector<Dim> extents;
  for (const Axis& axis : axes) extents.push_back(axis.in_row == in_row ? axis.extent : 1);
  return extents;
}

void Draft::Split(const AxisSplit& split) {
  const Axis whole = axes[split.axis];
  axes[split.axis].extent = split.inner;
  axes.insert(axes.begin() + split.axis, {*whole.extent.ExactQuotient(split.inner), whole.in_row});
}

std::optional<NodeId> Lower(const RootedGraph& graph, int step, Draft& draft) {
  while (true) {
    Lowering lowering(graph, step, draft);
    for (const Member& member : draft.members) lowering.Add(member);
    if (lowering.split) {
      draft.Split(*lowering.split);
      continue;
    }
    draft.instructions = std::move(lowering.instructions);
    draft.last_member_shares = lowering.shares;
    return lowering.obstacle;
  }
}

}  // namespace kiln::schedule
