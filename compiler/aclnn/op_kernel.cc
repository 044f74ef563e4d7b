#include "compiler/aclnn/op_kernel.h"

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/ops/pooling.h"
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

// Nothing unless the node is a pooling that CANN's op takes on every chip.
std::optional<ops::PoolWindow> WindowForCann(const Graph& body, const Node& node) {
  const bool is_average = node.op_name() == "AvgPool";
  if (!is_average && node.op_name() != "MaxPool") return std::nullopt;
  if (node.dtype() != DType::kFloat32 && node.dtype() != DType::kFloat16) return std::nullopt;
  const auto window = ops::ReadPoolWindow(body[node.operands[0]].shape(), node.attributes);
  const bool fits = window.ok() && std::ranges::all_of(*window, [&](const ops::PoolAxis& axis) {
                      return axis.head.is_constant() && axis.tail.is_constant() &&
                             (!is_average || axis.head == axis.tail);
                    });
  // CANN knows only NCHW.
  return fits && (*window)[0].axis == 2 ? std::optional(*window) : std::nullopt;
}

class CallWriter {
 public:
  CallWriter(const v1::Kernel& kernel, v1::AclnnStep& step) : kernel_(kernel), step_(step) {}

  void Input(int index, const TensorType& type) {
    Describe(index, type, *step_.add_arguments()->mutable_input());
  }
  void Output(int index, const TensorType& type) {
    Describe(kernel_.inputs_size() + index, type, *step_.add_arguments()->mutable_output());
  }
  void Integer(int64_t value) { step_.add_arguments()->set_integer(value); }
  void Flag(bool value) { step_.add_arguments()->set_flag(value); }
  void Integers(std::initializer_list<int64_t> values) {
    step_.add_arguments()->mutable_integers()->mutable_values()->Add(values.begin(), values.end());
  }

 private:
  static void Describe(int buffer, const TensorType& type, v1::View& view) {
    view.set_buffer(buffer);
    ToProto(type, view.mutable_type());
    for (const Dim& stride : DenseStrides(type.shape)) view.add_strides(stride.ToString());
  }

  const v1::Kernel& kernel_;
  v1::AclnnStep& step_;
};

void WritePoolOptions(const Node& op, const ops::PoolWindow& window, CallWriter& call) {
  const auto& [rows, columns] = window;
  call.Integers({rows.size, columns.size});
  call.Integers({rows.stride, columns.stride});
  if (op.op_name() == "MaxPool") {
    call.Integer(/*auto pad*/ 0);
    call.Integers({rows.head.constant(), columns.head.constant(), rows.tail.constant(),
                   columns.tail.constant()});
    call.Integers(/*dilations*/ {1, 1});
    call.Integer(/*ceil mode*/ 0);
  } else {
    call.Integers({rows.head.constant(), columns.head.constant()});
    call.Flag(/*ceil mode*/ false);
    call.Flag(/*count the padding*/ false);
    call.Integer(/*divisor*/ 0);
    call.Integer(/*keep the precision*/ 0);
  }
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
  if (IsVendorOp(op)) {
    if (body.outputs.size() != op.type.elements->size()) return nullptr;
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      const Node& result = body[body.outputs[i].value];
      if (result.op != Op::kTupleGetItem || result.operands[0] != body.input_count ||
          result.attributes.Int("index") != i) {
        return nullptr;
      }
    }
    return &op;
  }
  const bool alone = body.outputs.size() == 1 && body.outputs[0].value == body.input_count;
  return alone && WindowForCann(body, op) ? &op : nullptr;
}

std::string AclnnName(const Node& op) {
  if (!IsVendorOp(op)) return op.op_name() == "MaxPool" ? "aclnnMaxPool" : "aclnnAvgPool2d";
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
  step.set_custom(IsVendorOp(op));
  CallWriter call(kernel, step);
  for (const NodeId operand : op.operands) call.Input(operand, body[operand].type.tensor);
  if (const auto window = WindowForCann(body, op)) {
    step.set_nchw(true);
    WritePoolOptions(op, *window, call);
  }
  for (const Graph::Output& output : body.outputs) {
    call.Output(kernel.outputs_size(), body[output.value].type.tensor);
    ToProto(body[output.value].type.tensor, kernel.add_outputs());
  }
  return kernel;
}

}  // namespace kiln
