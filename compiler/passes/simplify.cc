// A rule either forwards a node's uses to an earlier value of the same type, or rewrites the node
// where it stands. Each makes the node cheaper or its operands earlier, so rewriting ends.

#include "compiler/passes/simplify.h"

#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "compiler/ir/op_table.h"
#include "compiler/passes/select.h"

namespace kiln {
namespace {

// Whether every value of `from` is also a value of `to`.
bool Widens(DType from, DType to) {
  if (from == DType::kBool) return IsInteger(to) || IsFloat(to);
  if (ByteSize(to) <= ByteSize(from)) return false;
  if (IsFloat(from)) return IsFloat(to);
  return IsUnsigned(from) ? IsInteger(to) : IsSigned(from) && IsSigned(to);
}

class Simplifier {
 public:
  Simplifier(Graph& graph, Target target) : graph_(graph), target_(target) {}

  NodeId Simplify(NodeId id) {
    node_ = &graph_.nodes[id];
    result_ = id;
    while (result_ == id && Is(id, node_->op) && ApplyRule()) {
    }
    return result_;
  }

 private:
  bool ApplyRule() {
    if (node_->operands.empty() || !node_->type.is_tensor()) return false;
    const NodeId a = node_->operands.front(), b = node_->operands.back();
    const DType type = node_->dtype();
    // clang-format off
    switch (node_->op) {
      case Op::kAdd: return
          (IsAll(b, -0.0) && Forward(a)) ||
          (IsAll(a, -0.0) && Forward(b)) ||
          (Is(b, Op::kNeg) && Become(Op::kSub, {a, Under(b)})) ||
          (Is(a, Op::kNeg) && Become(Op::kSub, {b, Under(a)}));
      case Op::kSub: return
          (IsAll(b, +0.0) && Forward(a)) ||
          (Is(b, Op::kNeg) && Become(Op::kAdd, {a, Under(b)}));
      case Op::kMul: return
          (IsAll(b, 1) && Forward(a)) ||
          (IsAll(a, 1) && Forward(b)) ||
          (Is(a, Op::kNeg) && Is(b, Op::kNeg) && Become(Op::kMul, {Under(a), Under(b)}));
      case Op::kDiv: return
          IsAll(b, 1) && Forward(a);
      case Op::kPow: return
          (IsAll(b, 1) && Forward(a)) ||
          (IsAll(b, 2) && HasType(a) && Become(Op::kMul, {a, a}));
      case Op::kNeg: return
          Is(a, Op::kNeg) && Forward(Under(a));
      case Op::kAbs: return
          (Is(a, Op::kAbs) && Forward(a)) ||
          (Is(a, Op::kNeg) && IsFloat(type) && Become(Op::kAbs, {Under(a)}));
      case Op::kMaximum: case Op::kMinimum: return
          a == b && Forward(a);
      case Op::kSelect: return
          (node_->operands[1] == b && Forward(b)) ||
          (Is(a, Op::kLogicalNot) && Become(Op::kSelect, {Under(a), b, node_->operands[1]}));
      case Op::kLogicalNot: return
          (Is(a, Op::kEqual) && Become(Op::kNotEqual, graph_[a].operands)) ||
          (Is(a, Op::kNotEqual) && Become(Op::kEqual, graph_[a].operands));
      case Op::kCReal: return
          Is(a, Op::kComplex) && Forward(graph_[a].operands[0]);
      case Op::kCImag: return
          Is(a, Op::kComplex) && Forward(graph_[a].operands[1]);
      // A Cast to a half type rounds, even from that same type.
      case Op::kCast: return
          (!IsHalf(type) && Forward(a)) ||
          (IsWideningCast(a) && !(IsHalf(type) && HasType(Under(a))) && Skip(a));
      case Op::kReshape: case Op::kBroadcastTo: return
          Forward(a) ||
          (Is(a, node_->op) && Skip(a));
      case Op::kTranspose: return
          (Is(a, Op::kTranspose) && MergeTransposes(a)) ||
          (MovesNoData() && BecomeReshape(a));
      case Op::kSlice: return
          StepsByOne() && Forward(a);
      case Op::kConcat: return
          node_->operands.size() == 1 && Forward(a);
      // A sum starts from +0.0, so even that of one float is not always that float.
      case Op::kReduceSum: return
          IsInteger(type) && KeepsAllElements(a) && BecomeReshape(a);
      case Op::kReduceProd: case Op::kReduceMax: case Op::kReduceMin: return
          type != DType::kComplex64 && KeepsAllElements(a) && BecomeReshape(a);
      case Op::kMatMul: return
          AbsorbTranspose(0, "transpose_a") ||
          AbsorbTranspose(1, "transpose_b");
      default: return false;
    }
    // clang-format on
  }

  // Conditions.

  bool Is(NodeId id, Op op) const {
    return graph_[id].op == op && WhyKept(graph_[id], target_).empty();
  }
  NodeId Under(NodeId id) const { return graph_[id].operands[0]; }
  bool HasType(NodeId id) const { return graph_[id].type == node_->type; }

  // Whether each element is `value`. The sign of a zero counts, where the type has one.
  bool IsAll(NodeId id, double value) const {
    const Node& source = graph_[Is(id, Op::kBroadcastTo) ? Under(id) : id];
    if (source.op != Op::kConstant || source.literal->elements() != 1) return false;
    if (IsInteger(source.dtype())) return source.literal->GetInteger(0) == value;
    if (!IsFloat(source.dtype())) return false;
    const double actual = source.literal->GetReal(0);
    return actual == value && std::signbit(actual) == std::signbit(value);
  }

  bool IsWideningCast(NodeId id) const {
    return Is(id, Op::kCast) && Widens(graph_[Under(id)].dtype(), graph_[id].dtype());
  }
  bool KeepsAllElements(NodeId operand) const {
    return absl::c_all_of(node_->attributes.Ints("axis"),
                          [&](int64_t axis) { return graph_[operand].shape()[axis] == 1; });
  }
  bool StepsByOne() const {
    return absl::c_all_of(node_->attributes.Dims("step"),
                          [](const Dim& step) { return step == 1; });
  }
  // Whether a Transpose only moves dimensions of size 1.
  bool MovesNoData() const {
    std::vector<int64_t> perm = node_->attributes.Ints("perm");
    std::erase_if(perm,
                  [&](int64_t axis) { return graph_[node_->operands[0]].shape()[axis] == 1; });
    return absl::c_is_sorted(perm);
  }

  // Actions, which give whether they applied.

  bool Forward(NodeId value) {
    if (!HasType(value)) return false;
    result_ = value;
    return true;
  }
  bool Become(Op op, decltype(Node::operands) operands, Attributes attributes = {}) {
    node_->op = op;
    node_->def = &Definition(op);
    node_->operands = std::move(operands);
    node_->attributes = std::move(attributes);
    return true;
  }
  bool BecomeReshape(NodeId operand) {
    return Become(Op::kReshape, {operand}, {{"shape", node_->shape()}});
  }
  // Takes the operand's operand instead.
  bool Skip(NodeId operand) {
    node_->operands[0] = Under(operand);
    return true;
  }
  bool MergeTransposes(NodeId inner) {
    const std::vector<Dim>& first = graph_[inner].attributes.Dims("perm");
    std::vector<Dim> merged;
    for (int64_t axis : node_->attributes.Ints("perm")) merged.push_back(first[axis]);
    node_->attributes.Set("perm", std::move(merged));
    return Skip(inner);
  }
  bool AbsorbTranspose(int position, std::string_view flag) {
    NodeId& operand = node_->operands[position];
    if (!Is(operand, Op::kTranspose)) return false;
    std::vector<int64_t> swap(graph_[operand].shape().size());
    std::iota(swap.begin(), swap.end(), 0);
    std::swap(swap[swap.size() - 2], swap.back());
    if (graph_[operand].attributes.Ints("perm") != swap) return false;
    operand = Under(operand);
    node_->attributes.Set(flag, !node_->attributes.Bool(flag));
    return true;
  }

  Graph& graph_;
  const Target target_;
  Node* node_ = nullptr;
  NodeId result_ = kNoNode;
};

}  // namespace

absl::Status Simplify(Graph& graph, const PassContext& context) {
  Simplifier simplifier(graph, context.target);
  ReplaceNodes(graph, [&](NodeId id) { return simplifier.Simplify(id); });
  // Where sizes are equal only by constraint, new operands may spell them otherwise.
  if (!graph.constraints.empty()) {
    ABSL_ASSIGN_OR_RETURN(graph, Rebuild(graph));
  }
  return absl::OkStatus();
}

}  // namespace kiln
