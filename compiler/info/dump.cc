#include "compiler/info/dump.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/graph.h"

namespace kiln::info {
namespace {

constexpr int kNewestVersion = 2;

absl::Status ParseShape(const Json& json, TensorDesc& tensor) {
  tensor.shape = json["shape"].children();
  tensor.symbolic_shape = json["symbolic_shape"].children();
  const auto is_size = [](const Json& dim) { return dim.is_integer() && dim.integer() >= -1; };
  if (!json["shape"].is_array() || !std::ranges::all_of(tensor.shape, is_size)) {
    return absl::InvalidArgumentError("`shape` must list sizes, with -1 for an unknown one");
  }
  if (tensor.shape.size() > kMaxRank) {
    return absl::ResourceExhaustedError(
        absl::StrCat("rank ", tensor.shape.size(), " is over the rank limit of ", kMaxRank));
  }
  if (json["scalar"].integer() != 0) tensor.shape = tensor.symbolic_shape = {};
  if (!tensor.symbolic_shape.empty() && tensor.symbolic_shape.size() != tensor.shape.size()) {
    return absl::InvalidArgumentError("`symbolic_shape` and `shape` differ in length");
  }
  return absl::OkStatus();
}

absl::Status ParseTensorFields(const Json& json, TensorDesc& tensor) {
  ABSL_ASSIGN_OR_RETURN(tensor.dtype, ParseDType(json["data_type"].text()));
  tensor.format = json["format"].text();
  tensor.bits = json["bits"].text();
  // A null `value` still marks a constant, unlike a missing one.
  for (const Json& member : json.children()) {
    if (member.key() == "value") tensor.value = &member;
  }
  return ParseShape(json, tensor);
}

// Accepts tensors and lists of tensors alike.
absl::StatusOr<std::vector<TensorDesc>> ParseTensors(const Json& owner, std::string_view key) {
  std::vector<TensorDesc> tensors;
  tensors.reserve(owner[key].children().size());
  for (const Json& group : owner[key].AsList()) {
    for (const Json& json : group.AsList()) {
      TensorDesc& tensor = tensors.emplace_back();
      tensor.name = json["tensor_name"].text();
      if (tensor.name.empty()) {
        return absl::InvalidArgumentError(
            absl::StrCat("tensor ", tensors.size() - 1, " of `", key, "` has no `tensor_name`"));
      }
      if (absl::Status status = ParseTensorFields(json, tensor); !status.ok()) {
        return absl::Status(status.code(),
                            absl::StrCat("tensor '", tensor.name, "': ", status.message()));
      }
    }
  }
  return tensors;
}

absl::Status ParseOp(const Json& json, OpDesc& op) {
  op.name = json["name"].text();
  if (op.name.empty()) return absl::InvalidArgumentError("the op has no `name`");
  op.attributes = json["attr"].AsList();
  ABSL_ASSIGN_OR_RETURN(op.operands, ParseTensors(json, "input_desc"));
  ABSL_ASSIGN_OR_RETURN(op.results, ParseTensors(json, "output_desc"));
  if (op.results.empty()) return absl::InvalidArgumentError("the op has no `output_desc`");
  const size_t needed = op.name == "Assign" ? 2 : 3;
  if (op.is_assignment() && op.operands.size() != needed) {
    return absl::InvalidArgumentError(
        absl::StrCat("it takes ", needed, " operands, not ", op.operands.size()));
  }
  return absl::OkStatus();
}

absl::Status CheckHeader(const Json& root) {
  if (!root["op_desc"].is_array() || !root["output_desc"].is_array()) {
    return absl::InvalidArgumentError(
        "not a composite kernel: expected an object with the lists `op_desc` and `output_desc`");
  }
  if (root["version"].integer() > kNewestVersion) {
    return absl::UnimplementedError(absl::StrCat("kernel-info version ", root["version"].integer(),
                                                 " is not supported; the newest known is ",
                                                 kNewestVersion));
  }
  if (root["op_desc"].children().size() > kMaxNodes) {
    return absl::ResourceExhaustedError(absl::StrCat("over the limit of ", kMaxNodes, " nodes"));
  }
  return absl::OkStatus();
}

}  // namespace

const Json& OpDesc::Attribute(std::string_view attribute) const {
  for (const Json& entry : attributes) {
    if (entry["name"].text() == attribute) return entry["value"];
  }
  return Json::Null();
}

absl::Status OpDesc::Blame(const absl::Status& cause) const {
  return {cause.code(), absl::StrCat("op_desc[", position, "] (", name, "): ", cause.message())};
}

absl::StatusOr<Dump> ParseDump(const Json& root) {
  ABSL_RETURN_IF_ERROR(CheckHeader(root));
  Dump dump{.name = root["op"].text()};
  ABSL_ASSIGN_OR_RETURN(dump.inputs, ParseTensors(root, "input_desc"));
  ABSL_ASSIGN_OR_RETURN(dump.outputs, ParseTensors(root, "output_desc"));
  dump.ops.reserve(root["op_desc"].children().size());
  for (const Json& json : root["op_desc"].children()) {
    OpDesc& op = dump.ops.emplace_back();
    op.position = static_cast<int>(dump.ops.size()) - 1;
    if (absl::Status status = ParseOp(json, op); !status.ok()) return op.Blame(status);
  }
  return dump;
}

}  // namespace kiln::info
