#include "compiler/passes/roles.h"

#include "absl/algorithm/container.h"
#include "compiler/epilogue.h"
#include "compiler/passes/cost.h"
#include "compiler/passes/fold.h"
#include "compiler/passes/select.h"

namespace kiln {
namespace {

constexpr int kMaxRepeatedOps = 12;
// Allows for a small second operand, such as a bias.
constexpr double kRepeatedBytesRatio = 1.125;

bool IsCheap(Op op) {
  return (op >= Op::kCast && op <= Op::kTrunc) || (op >= Op::kAdd && op <= Op::kMul) ||
         (op >= Op::kMaximum && op <= Op::kCImag);
}

struct Uses {
  int count = 0;
  // By an output or an update.
  bool result = false;
  // By something that reads it from a buffer.
  bool stored = false;
  // By a library call, perhaps through views.
  bool library = false;
  // By an addition, or by what may lead straight to one.
  bool added = false;
};

// What it takes to compute a repeated node again.
struct Cone {
  int ops = 0;
  double bytes_read = 0;
};

class RoleAssigner {
 public:
  // `roles` has kAlone, kLibraryCall and kFusible as the ops themselves dictate.
  RoleAssigner(const Graph& graph, std::vector<Role> roles, Repeat repeat)
      : graph_(graph),
        repeat_(repeat),
        roles_(std::move(roles)),
        uses_(graph.size()),
        cones_(graph.size()) {}

  std::vector<Role> Assign() && {
    for (const Graph::Output& output : graph_.outputs) NoteResult(output.value);
    for (const Graph::Update& update : graph_.updates) NoteResult(update.value);
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      if (NeedsNoKernel(id)) roles_[id] = Role::kInMemory;
      NoteUses(id);
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (ShouldRepeat(id)) roles_[id] = Role::kRepeated;
    }
    return std::move(roles_);
  }

 private:
  void NoteResult(NodeId id) { uses_[id].result = uses_[id].stored = true; }

  bool NeedsNoKernel(NodeId id) const {
    const Node& node = graph_[id];
    if (node.op != Op::kReshape) {
      return node.op == Op::kInput || node.op == Op::kPlaceholder || node.op == Op::kTupleGetItem;
    }
    if (roles_[id] == Role::kAlone) return true;
    // A result is better written by the kernel that computes it, perhaps in place.
    const NodeId operand = node.operands[0];
    const bool is_computed = roles_[operand] == Role::kFusible &&
                             graph_[operand].op != Op::kInput &&
                             graph_[operand].op != Op::kTupleGetItem;
    return uses_[id].stored && !(uses_[id].result && is_computed);
  }

  void NoteUses(NodeId id) {
    const Node& node = graph_[id];
    const Role role = roles_[id];
    for (NodeId operand : node.operands) {
      Uses& uses = uses_[operand];
      ++uses.count;
      // A plain op takes its constants along. A given kernel has a buffer for each operand.
      const bool takes_along = graph_[operand].op == Op::kConstant && !IsKernel(node.op);
      uses.stored |= role == Role::kInMemory || (role == Role::kAlone && !takes_along);
      uses.library |= role == Role::kLibraryCall || (IsView(node.op) && uses_[id].library);
      uses.added |= node.op == Op::kAdd || node.op == Op::kSub || node.op == Op::kNeg ||
                    IsView(node.op) || node.op == Op::kReduceSum;
    }
  }

  bool ShouldRepeat(NodeId id) {
    const Node& node = graph_[id];
    const Uses& uses = uses_[id];
    if (uses.stored) return false;
    if (node.op == Op::kConstant) return node.literal->byte_size() <= kSmallConstantBytes;
    if (roles_[id] != Role::kFusible || repeat_ == Repeat::kConstants) return false;
    if (!IsView(node.op) && !IsElementwise(node.op) && !node.operands.empty()) return false;

    const Cone& cone = cones_[id] = ConeOf(node);
    if (cone.ops > kMaxRepeatedOps) return false;
    if (IsView(node.op)) return true;
    if (uses.library) return false;
    if (node.operands.empty()) return true;
    if (repeat_ != Repeat::kCheapOps) return false;
    // With one use in each kernel, a shared product could be contracted in some and not in others.
    if (node.op == Op::kMul && IsFloat(node.dtype()) && uses.count > 1 && uses.added) return false;
    if (EstimateElements(node.type.tensor) == 1) return true;
    return IsCheap(node.op) && cone.bytes_read <= kRepeatedBytesRatio * EstimateBytes(node);
  }

  Cone ConeOf(const Node& node) const {
    Cone cone = {.ops = 1};
    for (NodeId operand : node.operands) {
      if (roles_[operand] == Role::kRepeated) {
        cone.ops += cones_[operand].ops;
        cone.bytes_read += cones_[operand].bytes_read;
      } else {
        // A value that might have stayed inside its kernel has to be written as well as read.
        const bool extra_write = roles_[operand] == Role::kFusible && !uses_[operand].stored;
        cone.bytes_read += EstimateBytes(graph_[operand]) * (extra_write ? 2 : 1);
      }
    }
    return cone;
  }

  const Graph& graph_;
  const Repeat repeat_;
  std::vector<Role> roles_;
  std::vector<Uses> uses_;
  std::vector<Cone> cones_;
};

}  // namespace

std::string_view WhyAlone(const Graph& graph, const Node& node, Target target) {
  std::string_view reason = WhyKept(node, target);
  if (reason.empty()) reason = WhyTargetCannotFuse(graph, node, target);
  return reason.empty() && node.op == Op::kComposite ? "it was not expanded" : reason;
}

std::vector<Role> AssignRoles(const Graph& graph, Target target, Repeat repeat) {
  std::vector<Role> roles(graph.size(), Role::kFusible);
  for (NodeId id = graph.input_count; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (IsKernel(node.op) || !WhyAlone(graph, node, target).empty()) {
      roles[id] = Role::kAlone;
    } else if (IsLibraryCall(node.op)) {
      roles[id] = Role::kLibraryCall;
    }
  }
  std::vector<Epilogue> epilogues;
  if (!IsAscend(target) && repeat != Repeat::kConstants) {
    epilogues = FindEpilogues(graph, [&](NodeId id) { return roles[id] != Role::kAlone; });
  }
  for (const Epilogue& epilogue : epilogues) {
    for (NodeId id : epilogue.chain) roles[id] = Role::kLibraryCall;
  }
  roles = RoleAssigner(graph, std::move(roles), repeat).Assign();
  // Each has one use, so it is computed just once, in the kernel of the last.
  for (Epilogue& epilogue : epilogues) {
    epilogue.chain.pop_back();
    for (NodeId id : epilogue.chain) roles[id] = Role::kRepeated;
  }
  return roles;
}

std::vector<Role> UnfusedRoles(const Graph& graph) {
  return RoleAssigner(graph, std::vector<Role>(graph.size(), Role::kAlone), Repeat::kConstants)
      .Assign();
}

}  // namespace kiln
