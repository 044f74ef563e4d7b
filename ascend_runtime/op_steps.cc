// Calls of aclnn ops: CANN's own, and those that the host's operator has installed.

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ascend_runtime/steps.h"
#include "proto/kernel.pb.h"

namespace kiln::npu {
namespace {

using Integers = std::vector<int64_t>;
using Prepared = absl::StatusOr<std::unique_ptr<PreparedStep>>;

// The cube unit's KEEP_DTYPE. Any other mode rounds float32 operands to fewer bits.
constexpr int64_t kKeepPrecision = 0;
constexpr int64_t kNoTensor = 0;

struct View {
  int buffer;
  TensorType type;
  Dim offset;
  std::vector<Dim> strides;
  acl::Format format;
  bool written;

  OpTensor Evaluate(SizeEvaluator& sizes) const {
    OpTensor tensor{type.dtype,         format, sizes.Sizes(type.shape), sizes.Values(strides),
                    sizes.Size(offset), written};
    // A stride that is never taken must not make CANN copy the tensor, or the cache miss.
    for (int64_t axis = type.rank() - 1, inner = 1; axis >= 0; --axis) {
      if (tensor.shape[axis] == 1) tensor.strides[axis] = inner;
      inner = tensor.strides[axis] * tensor.shape[axis];
    }
    return tensor;
  }
};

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

// `buffers` has one for each tensor of the call.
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

absl::StatusOr<OpCall> FindOp(const StepScope& scope, const std::string& name,
                              bool custom = false) {
  ABSL_RETURN_IF_ERROR(scope.parser.status());
  ABSL_ASSIGN_OR_RETURN(const OpFunctions functions,
                        scope.machine.stream.cann().FindOp(name, custom));
  return OpCall{name, functions};
}

OpCall WithArguments(OpCall call, std::vector<OpArgument> arguments) {
  call.arguments = std::move(arguments);
  return call;
}

// A step that sums products of two operands' elements. `build` makes the call from them and the
// result, which it passes in that order.
template <typename Build>
LoadedStep LoadProduct(std::array<const v1::View*, 3> protos, acl::Format format,
                       const StepScope& scope, Build build) {
  const std::array<View, 3> views = {ReadView(*protos[0], format, false, scope),
                                     ReadView(*protos[1], format, false, scope),
                                     ReadView(*protos[2], format, true, scope)};
  return [views, build, &machine = scope.machine](SizeEvaluator& sizes) -> Prepared {
    const OpTensor left = views[0].Evaluate(sizes), right = views[1].Evaluate(sizes);
    const OpTensor result = views[2].Evaluate(sizes);
    ABSL_RETURN_IF_ERROR(sizes.status());
    if ((left.elements() == 0 || right.elements() == 0) && result.is_dense()) {
      const int size = ByteSize(result.dtype);
      return std::make_unique<ZeroStep>(machine.stream, views[2].buffer, result.offset * size,
                                        result.elements() * size);
    }
    return PrepareCall(machine, build(left, right, result),
                       {views[0].buffer, views[1].buffer, views[2].buffer});
  };
}

void DropAxis(OpTensor& tensor, int axis) {
  tensor.shape.erase(tensor.shape.begin() + axis);
  tensor.strides.erase(tensor.strides.begin() + axis);
}

// Leaves out batch dimensions of one element, so that shared weights are a plain matrix to CANN.
void SimplifyBatches(OpTensor& left, OpTensor& right, OpTensor& result) {
  for (int axis = std::ssize(result.shape) - 3; axis >= 0; --axis) {
    if (result.shape[axis] != 1) continue;
    for (OpTensor* tensor : {&left, &right, &result}) DropAxis(*tensor, axis);
  }
  for (OpTensor* operand : {&left, &right}) {
    while (operand->shape.size() > 2 && operand->shape[0] == 1) DropAxis(*operand, 0);
  }
}

template <typename Range>
Integers ToIntegers(const Range& range) {
  return {range.begin(), range.end()};
}

std::variant<View, OpArgument> ReadArgument(const v1::AclnnStep::Argument& argument,
                                            acl::Format format, const StepScope& scope) {
  if (argument.has_input()) return ReadView(argument.input(), format, false, scope);
  if (argument.has_output()) return ReadView(argument.output(), format, true, scope);
  return OpArgument(argument.integer());
}

}  // namespace

absl::StatusOr<LoadedStep> LoadStep(const v1::MatMulStep& step, const StepScope& scope) {
  const int rank = step.result().strides_size();
  scope.parser.Require(
      rank >= 2 && step.left().strides_size() == rank && step.right().strides_size() == rank,
      "the operands of a matrix product differ in rank");
  ABSL_ASSIGN_OR_RETURN(const OpCall general, FindOp(scope, "aclnnMatmul"));
  ABSL_ASSIGN_OR_RETURN(const OpCall batched, FindOp(scope, "aclnnBatchMatMul"));
  return LoadProduct({&step.left(), &step.right(), &step.result()}, acl::Format::kNd, scope,
                     [general, batched](OpTensor left, OpTensor right, OpTensor result) {
                       SimplifyBatches(left, right, result);
                       const bool is_batched = left.shape.size() == 3 && right.shape.size() == 3;
                       return WithArguments(is_batched ? batched : general,
                                            {left, right, result, kKeepPrecision});
                     });
}

absl::StatusOr<LoadedStep> LoadStep(const v1::ConvolutionStep& step, const StepScope& scope) {
  scope.parser.Require(step.padding_size() == 4, "a convolution lacks its padding");
  ABSL_ASSIGN_OR_RETURN(const OpCall op, FindOp(scope, "aclnnConvolution"));
  // CANN takes top, bottom, left and right, or else height and width.
  Integers padding = ToIntegers(step.padding());
  if (padding[0] == padding[1] && padding[2] == padding[3]) padding = {padding[0], padding[2]};
  return LoadProduct(
      {&step.input(), &step.filter(), &step.result()}, acl::Format::kNchw, scope,
      [op, padding, step](const OpTensor& input, const OpTensor& filter, const OpTensor& result) {
        constexpr int64_t kNotTransposed = 0;
        return WithArguments(
            op, {input, filter, /*bias*/ kNoTensor, ToIntegers(step.strides()), padding,
                 ToIntegers(step.dilations()), kNotTransposed,
                 /*output padding*/ Integers{0, 0}, step.groups(), result, kKeepPrecision});
      });
}

absl::StatusOr<LoadedStep> LoadStep(const v1::AclnnStep& step, const StepScope& scope) {
  if (step.arguments_size() > kMaxOpArguments) {
    return absl::InvalidArgumentError(
        absl::StrCat(step.name(), " has more than the limit of ", kMaxOpArguments, " arguments"));
  }
  std::vector<std::variant<View, OpArgument>> arguments;
  for (const auto& argument : step.arguments()) {
    arguments.push_back(ReadArgument(argument, acl::Format::kNd, scope));
  }
  ABSL_ASSIGN_OR_RETURN(const OpCall op, FindOp(scope, step.name(), step.custom()));
  return [op, arguments, &machine = scope.machine](SizeEvaluator& sizes) -> Prepared {
    OpCall call = op;
    std::vector<int> buffers;
    for (const auto& argument : arguments) {
      const View* view = std::get_if<View>(&argument);
      call.arguments.push_back(view ? view->Evaluate(sizes) : std::get<OpArgument>(argument));
      if (view) buffers.push_back(view->buffer);
    }
    ABSL_RETURN_IF_ERROR(sizes.status());
    return PrepareCall(machine, std::move(call), std::move(buffers));
  };
}

}  // namespace kiln::npu
