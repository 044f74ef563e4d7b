#include "ascend_runtime/op_step.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "proto/kernel.pb.h"

namespace kiln::npu {
namespace {

class OpStep final : public PreparedStep {
 public:
  OpStep(OpLauncher& launcher, OpCall call, std::vector<int> buffers, int64_t workspace_bytes)
      : launcher_(launcher),
        call_(std::move(call)),
        buffers_(std::move(buffers)),
        workspace_bytes_(workspace_bytes) {}

  int64_t scratch_bytes() const override { return workspace_bytes_; }

  absl::Status Run(void* const* buffers, std::byte* scratch) const override {
    absl::InlinedVector<void*, 16> addresses;
    for (const int buffer : buffers_) addresses.push_back(buffers[buffer]);
    return launcher_.Launch(call_, addresses, {scratch, workspace_bytes_});
  }

 private:
  OpLauncher& launcher_;
  OpCall call_;
  std::vector<int> buffers_;
  size_t workspace_bytes_;
};

class ZeroStep final : public PreparedStep {
 public:
  ZeroStep(Stream& stream, int buffer, int64_t offset, int64_t bytes)
      : stream_(stream), buffer_(buffer), offset_(offset), bytes_(bytes) {}

  int64_t scratch_bytes() const override { return 0; }

  absl::Status Run(void* const* buffers, std::byte*) const override {
    if (bytes_ == 0) return absl::OkStatus();
    return QueueZeros(stream_, static_cast<std::byte*>(buffers[buffer_]) + offset_, bytes_);
  }

 private:
  Stream& stream_;
  int buffer_;
  int64_t offset_, bytes_;
};

}  // namespace

OpTensor View::Evaluate(SizeEvaluator& sizes) const {
  OpTensor tensor{type.dtype,         format, sizes.Sizes(type.shape), sizes.Values(strides),
                  sizes.Size(offset), written};
  // A stride that is never taken must not make CANN copy the tensor, or the cache miss.
  for (int64_t axis = type.rank() - 1, inner = 1; axis >= 0; --axis) {
    if (tensor.shape[axis] == 1) tensor.strides[axis] = inner;
    inner = tensor.strides[axis] * tensor.shape[axis];
  }
  return tensor;
}

View ReadView(const v1::View& view, acl::Format format, bool written, const StepScope& scope) {
  SizeParser& parser = scope.parser;
  parser.Require(scope.HasBuffer(view.buffer()) && view.strides_size() == view.type().shape_size(),
                 "a view does not fit its step");
  return {view.buffer(),
          parser.Parse(view.type()),
          parser.Parse(view.offset()),
          parser.ParseAll(view.strides()),
          format,
          written};
}

Prepared PrepareCall(const Machine& machine, OpCall call, std::vector<int> buffers) {
  bool has_results = false;
  for (const OpArgument& argument : call.arguments) {
    const auto* tensor = std::get_if<OpTensor>(&argument);
    if (tensor == nullptr || tensor->elements() == 0) continue;
    has_results |= tensor->written;
    if (std::ranges::any_of(tensor->strides, [](int64_t stride) { return stride < 0; })) {
      return absl::UnimplementedError(absl::StrCat(call.name, " cannot take a reversed tensor"));
    }
  }
  // Some ops refuse empty tensors, and there is nothing to compute.
  if (!has_results) return std::make_unique<ZeroStep>(machine.stream, 0, 0, 0);
  ABSL_ASSIGN_OR_RETURN(const int64_t workspace_bytes, machine.launcher.WorkspaceBytes(call));
  return std::make_unique<OpStep>(machine.launcher, std::move(call), std::move(buffers),
                                  workspace_bytes);
}

absl::StatusOr<OpCall> FindOp(const StepScope& scope, const std::string& name, bool custom) {
  ABSL_RETURN_IF_ERROR(scope.parser.status());
  ABSL_ASSIGN_OR_RETURN(const OpFunctions functions,
                        scope.machine.stream.cann().FindOp(name, custom));
  return OpCall{name, functions};
}

OpCall WithArguments(OpCall call, std::vector<OpArgument> arguments) {
  call.arguments = std::move(arguments);
  return call;
}

LoadedStep LoadProduct(std::array<const v1::View*, 3> protos, acl::Format format,
                       const StepScope& scope, const BuildProduct& build,
                       const std::vector<int>& order) {
  const std::array<View, 3> views = {ReadView(*protos[0], format, false, scope),
                                     ReadView(*protos[1], format, false, scope),
                                     ReadView(*protos[2], format, true, scope)};
  return [views, build, order, &machine = scope.machine](SizeEvaluator& sizes) -> Prepared {
    const OpTensor left = views[0].Evaluate(sizes), right = views[1].Evaluate(sizes);
    const OpTensor result = views[2].Evaluate(sizes);
    ABSL_RETURN_IF_ERROR(sizes.status());
    if ((left.elements() == 0 || right.elements() == 0) && result.is_dense()) {
      const int size = ByteSize(result.dtype);
      return std::make_unique<ZeroStep>(machine.stream, views[2].buffer, result.offset * size,
                                        result.elements() * size);
    }
    std::vector<int> buffers;
    for (const int view : order) buffers.push_back(views[view].buffer);
    return PrepareCall(machine, build(left, right, result), std::move(buffers));
  };
}

}  // namespace kiln::npu
