#include "compiler/passes/to_graph.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/aclnn/op_kernel.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "compiler/passes/pass.h"

namespace kiln {
namespace {

std::vector<std::string> Numbered(std::string_view prefix, int count) {
  std::vector<std::string> names;
  for (int i = 0; i < count; ++i) names.push_back(absl::StrCat(prefix, i));
  return names;
}

class GraphWriter {
 public:
  explicit GraphWriter(const LaunchList& list)
      : list_(list), b_(list.name), values_(list.buffers.size()) {}

  absl::StatusOr<Graph> Run() && {
    for (BufferId id = 0; id < list_.input_count; ++id) {
      values_[id] = b_.Input(list_.buffers[id].name, list_.buffers[id].type);
    }
    for (const auto& [left, right] : list_.constraints) b_.RequireEqual(left, right);
    for (int i = 0; i < list_.size(); ++i) ABSL_RETURN_IF_ERROR(AddLaunch(i));
    for (const auto& [buffer, type, name] : list_.outputs) {
      b_.Output(buffer == kNoBuffer ? Placeholder(type) : Read(buffer, type), name);
    }
    for (const auto& [input, value] : list_.updates) {
      b_.Update(values_[input], Read(value, list_.buffers[input].type));
    }
    return std::move(b_).Finish();
  }

 private:
  Value Read(BufferId buffer, const TensorType& type) {
    return Reshape(values_[buffer], type.shape);
  }

  Value Placeholder(const TensorType& type) {
    return b_.Add(Op::kPlaceholder, {},
                  {{"shape", type.shape}, {"dtype", DTypeAttribute(type.dtype)}});
  }

  absl::Status AddLaunch(int position) {
    const Launch& launch = list_.launches[position];
    std::vector<Value> operands;
    for (size_t i = 0; i < launch.inputs.size(); ++i) {
      operands.push_back(Read(launch.inputs[i], launch.body[i].type.tensor));
    }
    Value node;
    if (launch.kind == Launch::Kind::kPlain) {
      node = AddPlain(launch, std::move(operands));
    } else {
      ABSL_ASSIGN_OR_RETURN(node, AddKernel(launch, operands));
      for (size_t i = 0; i < launch.outputs.size(); ++i) {
        const Value result = values_[launch.outputs[i]] = Element(node, i);
        if (const std::string& name = list_.buffers[launch.outputs[i]].name; !name.empty())
          b_.SetName(result, name);
      }
    }
    if (launch.kernel >= 0) b_.SetName(node, absl::StrCat("launch", position));
    return b_.status();
  }

  // Gives the op, which comes after its constants and before the parts of its result.
  Value AddPlain(const Launch& launch, std::vector<Value> values) {
    const Graph& body = launch.body;
    Value op;
    std::vector<Value> operands;
    for (NodeId id = body.input_count; id < body.size(); ++id) {
      operands.clear();
      for (NodeId operand : body[id].operands) operands.push_back(values[operand]);
      values.push_back(b_.Copy(body[id], operands));
      if (body[id].op != Op::kTupleGetItem) op = values.back();
    }
    for (size_t i = 0; i < launch.outputs.size(); ++i)
      values_[launch.outputs[i]] = values[body.outputs[i].value];
    for (const auto& [input, value] : body.updates)
      b_.Add(Op::kAssign, {values[input], values[value]});
    return op;
  }

  absl::StatusOr<Value> AddKernel(const Launch& launch, Operands operands) {
    const auto vendor_op = absl::c_find_if(launch.body.nodes, IsVendorOp);
    if (vendor_op != launch.body.nodes.end()) return b_.Copy(*vendor_op, operands);
    return launch.kernel < 0 ? AddFused(launch, operands) : AddCustom(launch, operands);
  }

  absl::StatusOr<Value> AddFused(const Launch& launch, Operands operands) {
    // Rebuilding checks the body, and has it state the constraints that it implies.
    ABSL_ASSIGN_OR_RETURN(Graph body, Rebuild(launch.body));
    return b_.Fuse(std::make_shared<const Graph>(std::move(body)), operands);
  }

  absl::StatusOr<Value> AddCustom(const Launch& launch, Operands operands) {
    const Graph& body = launch.body;
    std::vector<TensorType> results;
    for (const Graph::Output& output : body.outputs)
      results.push_back(body[output.value].type.tensor);
    for (const Graph::Update& update : body.updates)
      results.push_back({body[update.input].dtype(), {1}});
    Attributes attributes = {
        {"info_path", absl::StrCat("akg_kernel_meta/", list_.kernels[launch.kernel].name, ".info")},
        {"input_names", Numbered("x", operands.size())},
        {"kernel", int64_t{launch.kernel}},
        {"output_names", Numbered("y", results.size())},
        {"reg_op_name", absl::StrCat("Fused_x", operands.size(), "_y", results.size())},
        {"symbols", launch.symbols},
        {"type", std::string("GraphKernel")},
    };
    return b_.Custom(results, operands, std::move(attributes));
  }

  const LaunchList& list_;
  Builder b_;
  // For each buffer.
  std::vector<Value> values_;
};

}  // namespace

absl::StatusOr<Graph> ToGraph(const LaunchList& list) { return GraphWriter(list).Run(); }

}  // namespace kiln
