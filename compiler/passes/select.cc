#include "compiler/passes/select.h"

#include <string>
#include <variant>

#include "absl/algorithm/container.h"
#include "compiler/ir/op_table.h"

namespace kiln {
namespace {

constexpr std::string_view kKeepBasic = "keep_basic";

// MindSpore's basic ops that are composites here. Users name them in the cluster lists.
constexpr std::string_view kBasicComposites[] = {
    "ACos",    "Acosh",       "Argmax",       "Argmin",    "Asin",  "Asinh",
    "Atan2",   "BatchMatMul", "IsInf",        "IsFinite",  "IsNan", "ElemAny",
    "RealDiv", "Reciprocal",  "StridedSlice", "TransData",
};

bool IsTrue(const Attribute& value) {
  return value == Attribute(true) || value == Attribute(int64_t{1});
}

std::string_view WhyAnnotationKeeps(std::string_view name, const Attribute& value, Target target) {
  if (name == kKeepBasic) {
    const std::string* reason = std::get_if<std::string>(&value);
    return reason != nullptr && !reason->empty() ? std::string_view(*reason)
                                                 : "it is marked keep_basic";
  }
  if (name == "use_akg_cce") return "use_akg_cce asks for the vendor's library";
  if (name == "primitive_target") {
    const bool here = value == Attribute(std::string(IsAscend(target) ? "Ascend" : "CPU"));
    return here ? "" : "its primitive_target is another device";
  }
  if (name == "skip" || name == "is_internal_output_nop_node") {
    return IsTrue(value) ? "it is marked to be skipped" : "";
  }
  if (name.starts_with("inplace_") || name.starts_with("aggregate")) {
    return "it belongs to an in-place or aggregate group";
  }
  return "";
}

// The list that governs an op decides. Naming the op in the other list has the obvious effect.
std::string_view WhyUnlisted(const OpDef& def, const Flags& flags) {
  const bool basic = def.op != Op::kComposite || absl::c_linear_search(kBasicComposites, def.name);
  const OpListFlags& own = basic ? flags.cluster_ops : flags.expand_ops;
  const OpListFlags& other = basic ? flags.expand_ops : flags.cluster_ops;
  const bool at_level = flags.fusion_ops_level >= 1 || def.fusion == FusionClass::kElementwise ||
                        def.fusion == FusionClass::kLeaf || def.op == Op::kBroadcastTo;
  const bool by_default = other.only.empty() ? other.Selects(def.name, at_level) : at_level;
  if (own.Selects(def.name, by_default)) return "";
  return basic ? "it is not in the list of ops to cluster"
               : "it is not in the list of ops to expand";
}

std::string_view WhyKeep(const Graph& graph, const Node& node, const PassContext& context) {
  std::string_view reason = WhyUnlisted(*node.def, context.flags);
  if (!reason.empty() || node.op != Op::kComposite) return reason;
  // A composite stays whole where its parts could not be fused again.
  if (!context.flags.Runs("cluster")) return "clustering is off";
  return WhyTargetCannotFuse(graph, node, context.target);
}

}  // namespace

std::string_view WhyKept(const Node& node, Target target) {
  for (const auto& [name, value] : node.attributes) {
    const std::string_view reason = WhyAnnotationKeeps(name, value, target);
    if (!reason.empty() && IsAnnotation(name)) return reason;
  }
  return "";
}

std::string_view WhyTargetCannotFuse(const Graph& graph, const Node& node, Target target) {
  if (!IsAscend(target)) return "";
  if (node.def->fusion == FusionClass::kLibrary) return "the vendor's library runs it";
  const auto is_lacking = [](const Node& value) {
    return value.type.is_tensor() &&
           (value.dtype() == DType::kFloat64 || value.dtype() == DType::kComplex64);
  };
  const bool lacking = is_lacking(node) || absl::c_any_of(node.operands, [&](NodeId operand) {
                         return is_lacking(graph[operand]);
                       });
  return lacking ? "the chip has no float64 or complex arithmetic" : "";
}

absl::Status SelectOps(Graph& graph, const PassContext& context) {
  for (Node& node : graph.nodes) {
    if (node.operands.empty() || node.op == Op::kTupleGetItem || IsKernel(node.op)) continue;
    if (!WhyKept(node, context.target).empty()) continue;
    const std::string_view reason = WhyKeep(graph, node, context);
    if (!reason.empty()) node.attributes.Set(kKeepBasic, std::string(reason));
  }
  return absl::OkStatus();
}

}  // namespace kiln
