// From the nodes of a rewritten graph to TBE jobs.

#include <algorithm>
#include <variant>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/info/mindspore_op.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/ops/device_format.h"
#include "compiler/tbe/job.h"

namespace kiln::tbe {
namespace {

// These only rename their operand's memory.
constexpr std::string_view kNoOps[] = {"Reshape", "ExpandDims", "Squeeze"};

bool NeedsJob(const Node& node) {
  const FusionClass fusion = node.def->fusion;
  if (fusion == FusionClass::kStructure) return node.op == Op::kAssign;
  return fusion != FusionClass::kLeaf && fusion != FusionClass::kKernel &&
         std::ranges::count(kNoOps, node.op_name()) == 0;
}

// The annotation is a list of formats, or one string of them with commas between.
absl::Status ApplyFormats(const Node& node, std::string_view annotation,
                          std::vector<OpTensor>& tensors) {
  const Attribute* value = node.attributes.Find(annotation);
  if (value == nullptr) return absl::OkStatus();
  std::vector<std::string> formats;
  if (const auto* list = std::get_if<std::vector<std::string>>(value)) formats = *list;
  if (const auto* text = std::get_if<std::string>(value)) {
    formats = absl::StrSplit(*text, absl::ByAnyChar(", "), absl::SkipEmpty());
  }
  if (formats.size() != tensors.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat(annotation, " must list ", tensors.size(), " formats"));
  }
  for (size_t i = 0; i < formats.size(); ++i) tensors[i].format = formats[i];
  return absl::OkStatus();
}

// A TransData node's tensors have device shapes already, and a job starts from the logical one.
absl::Status RestoreLogicalShape(const Node& node, OpTensor& tensor) {
  Shape& shape = tensor.type.shape;
  if (IsPaddedFormat(tensor.format) && !node.attributes.Dims("shape").empty()) {
    shape = node.attributes.Dims("shape");
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(shape, LogicalShape(shape, tensor.format));
  // NCHW<n>c is reached from an NHWC shape.
  if (tensor.format.starts_with("NCHW") && shape.size() == 4 && !IsPlainFormat(tensor.format))
    shape = {shape[0], shape[2], shape[3], shape[1]};
  return absl::OkStatus();
}

absl::Status DescribeTransData(const Node& node, SingleOp& op) {
  OpTensor& source = op.inputs[0];
  OpTensor& target = op.outputs[0];
  source.format = node.attributes.Text("src_format");
  target.format = node.attributes.Text("dst_format");
  ABSL_RETURN_IF_ERROR(RestoreLogicalShape(node, source));
  // A padded result does not tell its logical shape, but its source does.
  if (!IsPaddedFormat(target.format)) return RestoreLogicalShape(node, target);
  target.type.shape = source.type.shape;
  return absl::OkStatus();
}

// An option is an input where the entry has a required input left for it, and otherwise an
// attribute.
void PlaceOptions(const info::MindSporeOp& form, const RegisteredOp& entry, SingleOp& op) {
  for (size_t i = 0; i < form.option_names.size(); ++i) {
    const Attribute& option = form.option_operands[i];
    if (form.option_names[i] != "dst_type") op.attributes.Set(form.option_names[i], option);
    if (op.inputs.size() >= entry.inputs.size() ||
        entry.inputs[op.inputs.size()].type != ParamType::kRequired) {
      continue;
    }
    const auto* list = std::get_if<std::vector<Dim>>(&option);
    OpTensor& input = op.inputs.emplace_back();
    input.value.emplace();
    for (const Dim& dim : list != nullptr ? *list : Shape{std::get<int64_t>(option)}) {
      input.value->push_back(dim.is_constant() ? dim.constant() : -1);
    }
    input.type = {DType::kInt32, {std::ssize(*input.value)}};
  }
}

const RegisteredOp* FindEntry(const Registry& registry, std::string_view name, const Node& node,
                              bool is_dynamic) {
  if (const RegisteredOp* entry = registry.Find(name, is_dynamic)) return entry;
  if (const RegisteredOp* entry = registry.Find(node.op_name(), is_dynamic)) return entry;
  for (std::string_view alias : node.def->aliases) {
    if (const RegisteredOp* entry = registry.Find(alias, is_dynamic)) return entry;
  }
  return nullptr;
}

absl::StatusOr<Job> WriteNode(const Graph& graph, const Node& node, const Registry& registry,
                              Target target) {
  const info::MindSporeOp form = info::ToMindSporeOp(graph, node);
  SingleOp op{.full_name = absl::StrCat(node.scope, node.scope.empty() ? "" : "/", node.name),
              .attributes = form.attributes};
  for (NodeId operand : node.operands) op.inputs.push_back({graph[operand].type.tensor});
  for (const Type& type : node.type.is_tuple() ? *node.type.elements : std::vector{node.type}) {
    op.outputs.push_back({type.tensor});
  }
  const auto is_static = [](const OpTensor& tensor) { return tensor.type.is_static(); };
  const bool is_dynamic =
      !std::ranges::all_of(op.inputs, is_static) || !std::ranges::all_of(op.outputs, is_static);
  const RegisteredOp* entry = FindEntry(registry, form.name, node, is_dynamic);
  if (entry == nullptr) return absl::NotFoundError("the op registry has no TBE entry for this op");

  ABSL_RETURN_IF_ERROR(ApplyFormats(node, "input_formats", op.inputs));
  ABSL_RETURN_IF_ERROR(ApplyFormats(node, "output_formats", op.outputs));
  if (node.op_name() == "TransData") ABSL_RETURN_IF_ERROR(DescribeTransData(node, op));
  if (node.def->arity.max == Arity::kAny) {
    op.attributes.Set("dyn_input_sizes", Shape{std::ssize(node.operands)});
  }
  PlaceOptions(form, *entry, op);
  return WriteJob(op, *entry, target);
}

}  // namespace

absl::StatusOr<std::vector<Job>> WriteJobs(const Graph& graph, const Registry& registry,
                                           Target target) {
  std::vector<Job> jobs;
  absl::flat_hash_set<std::string> names;
  for (const Node& node : graph.nodes) {
    if (!NeedsJob(node)) continue;
    absl::StatusOr<Job> job = WriteNode(graph, node, registry, target);
    if (!job.ok()) {
      return absl::Status(job.status().code(),
                          absl::StrCat("node \"", node.name, "\" (", node.op_name(),
                                       "): ", job.status().message()));
    }
    if (names.insert(job->name).second) jobs.push_back(*std::move(job));
  }
  return jobs;
}

}  // namespace kiln::tbe
