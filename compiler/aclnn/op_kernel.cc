#include "compiler/aclnn/op_kernel.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/ir/canonical.h"
#include "proto/kernel.pb.h"
#include "tensor/ascend_abi.h"
#include "tensor/tensor_proto.h"

namespace kiln {
namespace {

constexpr size_t kMaxNameLength = 128;

bool IsIdentifier(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameLength && !absl::ascii_isdigit(name[0]) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

void DescribeDense(int buffer, const TensorType& type, v1::View& view) {
  view.set_buffer(buffer);
  ToProto(type, view.mutable_type());
  for (const Dim& stride : DenseStrides(type.shape)) view.add_strides(stride.ToString());
}

}  // namespace

bool IsVendorOp(const Node& node) {
  return node.op == Op::kCustom && node.body == nullptr &&
         node.attributes.Text("type") != "GraphKernel" &&
         !node.attributes.Text("reg_op_name").empty();
}

absl::Status CheckVendorOp(const Node& node, Target target) {
  const std::string& name = node.attributes.Text("reg_op_name");
  if (!IsIdentifier(name)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "reg_op_name \"", absl::CHexEscape(name.substr(0, kMaxNameLength)),
        "\" is not an identifier of at most ", kMaxNameLength, " letters, digits and underscores"));
  }
  if (!IsAscend(target)) {
    return absl::UnimplementedError(
        absl::StrCat(name, " is a custom op for Ascend, and cannot run on ", Name(target)));
  }
  const size_t tensors = node.operands.size() + node.type.elements->size();
  if (tensors <= kMaxOpArguments) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      name, " has ", tensors, " tensors, more than a custom op's limit of ", kMaxOpArguments));
}

const Node* FindAclnnOp(const Graph& body, Target target) {
  if (!IsAscend(target) || body.size() == body.input_count || !body.updates.empty()) return nullptr;
  const Node& op = body[body.input_count];
  // The outputs must be the op's results, in order.
  if (!IsVendorOp(op) || body.outputs.size() != op.type.elements->size()) return nullptr;
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    const Node& result = body[body.outputs[i].value];
    if (result.op != Op::kTupleGetItem || result.operands[0] != body.input_count ||
        result.attributes.Int("index") != i) {
      return nullptr;
    }
  }
  return &op;
}

std::string AclnnName(const Node& op) {
  // MindSpore takes the name with or without the prefix.
  return absl::StrCat("aclnn", absl::StripPrefix(op.attributes.Text("reg_op_name"), "aclnn"));
}

v1::Kernel CompileAclnnOp(const Graph& body, Target target) {
  const Node& op = body[body.input_count];
  v1::Kernel kernel;
  kernel.set_target(Name(target));
  kernel.set_abi_version(kAscendAbiVersion);
  kernel.set_symbol_count(Canonicalize(body).source_symbols.size());
  for (NodeId id = 0; id < body.input_count; ++id)
    ToProto(body[id].type.tensor, kernel.add_inputs());

  v1::AclnnStep& step = *kernel.add_steps()->mutable_aclnn();
  step.set_name(AclnnName(op));
  step.set_custom(true);
  for (const NodeId operand : op.operands) {
    DescribeDense(operand, body[operand].type.tensor, *step.add_arguments()->mutable_input());
  }
  for (const Graph::Output& output : body.outputs) {
    DescribeDense(body.input_count + kernel.outputs_size(), body[output.value].type.tensor,
                  *step.add_arguments()->mutable_output());
    ToProto(body[output.value].type.tensor, kernel.add_outputs());
  }
  return kernel;
}

}  // namespace kiln
