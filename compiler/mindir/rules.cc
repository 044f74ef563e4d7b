#include "compiler/mindir/rules.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "compiler/ir/op_table.h"
#include "compiler/mindir/call.h"
#include "compiler/mindir/item.h"

namespace kiln::mindir {
namespace {

// MindSpore has these names too, but means something else by them.
constexpr std::string_view kFalseFriends[] = {"Attention", "MaxPoolGradWithArgmax",
                                              "MaxPoolWithArgmax", "RotaryEmbedding", "Scatter"};

bool IsComputation(const OpDef& def) {
  return def.op == Op::kAssign ||
         (def.fusion != FusionClass::kStructure && def.fusion != FusionClass::kKernel &&
          def.fusion != FusionClass::kLeaf);
}

struct Rules {
  Rules() {
    for (const auto family : {MathRules, ScalarRules, ShapeRules, WindowRules}) {
      std::ranges::copy(family(), std::back_inserter(all));
    }
    for (size_t i = 0; i < all.size(); ++i) positions.emplace(all[i].op, i);
    for (const OpDef& def : AllOps()) {
      if (!IsComputation(def)) continue;
      AddPlain(def.name);
      for (const std::string_view alias : def.aliases) AddPlain(alias);
    }
    for (Rule& rule : all) {
      if (rule.op.ends_with("View")) rule.effect = Rule::Effect::kView;
    }
  }

  void AddPlain(std::string_view op) {
    if (std::ranges::count(kFalseFriends, op) == 0 && positions.emplace(op, all.size()).second) {
      all.push_back({op});
    }
  }

  std::vector<Rule> all;
  absl::flat_hash_map<std::string_view, size_t> positions;
};

const Rules& TheRules() {
  static const absl::NoDestructor<Rules> rules;
  return *rules;
}

// The type in which operands of different types are compared. A number adapts to a tensor, unless
// it is real and the tensor is not.
DType ComparedType(Call& call) {
  const DType left = call.x(0).dtype(), right = call.x(1).dtype();
  if (call.item(0).is_tensor() != call.item(1).is_tensor()) {
    const DType tensor = call.item(0).is_tensor() ? left : right;
    if (IsFloat(tensor)) return tensor;
  }
  if (left == right || left == DType::kBool || right == DType::kBool) return std::max(left, right);
  if (IsInteger(left) && IsInteger(right)) return DType::kInt64;
  return IsHalf(left) && IsHalf(right) ? DType::kFloat32 : std::max(left, right);
}

// MindSpore's elementwise ops convert their operands to the result's type, but no primitive does.
Item ReadElementwise(Call& call, const OpDef& def, std::vector<Value> x) {
  const std::optional<DType> dtype =
      IsComparison(def.op) ? ComparedType(call) : call.declared_dtype();
  for (size_t i = def.op == Op::kSelect ? 1 : 0; dtype && i < x.size(); ++i) {
    const bool adapts = x[i].rank() == 0 || IsInteger(x[i].dtype()) || def.op == Op::kLogicalNot;
    if (x[i].dtype() <= *dtype || (adapts && x[i].dtype() != DType::kComplex64)) {
      x[i] = Cast(x[i], *dtype);
    }
  }
  if (dtype == DType::kBool && def.op == Op::kAdd) return call.Add("LogicalOr", x);
  if (dtype == DType::kBool && def.op == Op::kMul) return call.Add("LogicalAnd", x);
  const bool rounds = def.op >= Op::kFloor && def.op <= Op::kTrunc;
  return call.Add(rounds && dtype && IsInteger(*dtype) ? "Identity" : def.name, x);
}

// An optimiser's settings come as Python numbers, or as tensors of shape [1].
Item ReadWriter(Call& call, const OpDef& def, std::vector<Value> x) {
  for (size_t i = 1; i < x.size(); ++i) {
    if (def.op == Op::kAssign || (IsFloat(x[0].dtype()) && !IsFloat(x[i].dtype()))) {
      x[i] = Cast(x[i], x[0].dtype());
    }
    if (x[0].rank() == 0 && x[i].shape() == Shape{1}) x[i] = Reshape(x[i], {});
  }
  if (def.name != "ApplyMomentum") return call.Add(def.name, x);
  // MindSpore's CPU kernel takes no Nesterov step, whatever the attribute says.
  call.Take("use_nesterov");
  return call.Add(def.name, x, {{"use_nesterov", false}});
}

}  // namespace

Item ReadTableOp(Call& call) {
  const OpDef* def = FindOp(call.target());
  const std::vector<Value> x = call.values();
  if (def == nullptr || x.empty()) return call.Add(call.target(), x);
  if (def->op == Op::kAssign || def->writes != nullptr) return ReadWriter(call, *def, x);
  if (def->op > Op::kCast && def->op <= Op::kSelect) return ReadElementwise(call, *def, x);
  return call.Add(def->name, x);
}

const Rule* FindRule(std::string_view op) {
  const auto found = TheRules().positions.find(op);
  return found == TheRules().positions.end() ? nullptr : &TheRules().all[found->second];
}

const std::vector<Rule>& AllRules() { return TheRules().all; }

}  // namespace kiln::mindir
