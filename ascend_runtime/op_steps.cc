// Matrix products, gathers, scatters and scans by CANN's ops, and calls of installed ones.

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ascend_runtime/op_step.h"
#include "ascend_runtime/steps.h"
#include "proto/kernel.pb.h"

namespace kiln::npu {
namespace {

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

// Sums and products wrap alike in the signed types, which are those that CANN has.
OpTensor AsSigned(OpTensor tensor) {
  if (tensor.dtype == DType::kUint16) tensor.dtype = DType::kInt16;
  if (tensor.dtype == DType::kUint32) tensor.dtype = DType::kInt32;
  if (tensor.dtype == DType::kUint64) tensor.dtype = DType::kInt64;
  return tensor;
}

// CANN takes an index for each update. It adds whole rows fastest if the tensors are matrices.
std::vector<OpArgument> ScatterArguments(v1::ScatterStep::Reduction reduction, OpTensor initial,
                                         OpTensor indices, OpTensor updates, OpTensor result) {
  indices.strides = {indices.shape[1], 0, 1, updates.shape[3] == 1 ? 1 : 0};
  indices.shape = updates.shape;
  const bool adds = reduction == v1::ScatterStep::ADD;
  while (adds && result.shape.size() > 2 && result.shape[0] == 1) {
    for (OpTensor* tensor : {&initial, &indices, &updates, &result}) DropAxis(*tensor, 0);
  }
  std::vector<OpArgument> arguments = {AsSigned(initial), int64_t{std::ssize(result.shape) - 2},
                                       indices, AsSigned(updates), AsSigned(result)};
  constexpr int64_t kReplace = 0, kMultiply = 2;
  if (!adds) {
    arguments.insert(arguments.end() - 1, reduction == v1::ScatterStep::MUL ? kMultiply : kReplace);
  }
  return arguments;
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

absl::StatusOr<LoadedStep> LoadStep(const v1::ScatterStep& step, const StepScope& scope) {
  const v1::ScatterStep::Reduction reduction = step.reduction();
  const auto read = [&](const v1::View& view, int rank, bool written = false) {
    scope.parser.Require(view.strides_size() == rank, "a view does not fit its step");
    return ReadView(view, acl::Format::kNd, written, scope);
  };
  scope.parser.Require(reduction <= v1::ScatterStep::MUL, "a scatter is not one of CANN's");
  const View initial = read(step.initial(), 4), indices = read(step.indices(), 2);
  const View updates = read(step.updates(), 4), result = read(step.result(), 4, true);
  ABSL_ASSIGN_OR_RETURN(
      const OpCall op,
      FindOp(scope, reduction == v1::ScatterStep::ADD ? "aclnnScatterAdd" : "aclnnScatter"));
  return [=, &machine = scope.machine](SizeEvaluator& sizes) -> Prepared {
    std::vector<OpArgument> arguments =
        ScatterArguments(reduction, initial.Evaluate(sizes), indices.Evaluate(sizes),
                         updates.Evaluate(sizes), result.Evaluate(sizes));
    ABSL_RETURN_IF_ERROR(sizes.status());
    return PrepareCall(machine, WithArguments(op, std::move(arguments)),
                       {initial.buffer, indices.buffer, updates.buffer, result.buffer});
  };
}

absl::StatusOr<LoadedStep> LoadStep(const v1::CumSumStep& step, const StepScope& scope) {
  const View input = ReadView(step.input(), acl::Format::kNd, false, scope);
  const View result = ReadView(step.result(), acl::Format::kNd, true, scope);
  const int64_t exclusive = step.exclusive(), reverse = step.reverse();
  ABSL_ASSIGN_OR_RETURN(const OpCall op, FindOp(scope, "aclnnCumsumV2"));
  return [=, &machine = scope.machine](SizeEvaluator& sizes) -> Prepared {
    OpCall call = WithArguments(op, {AsSigned(input.Evaluate(sizes)), /*axis*/ int64_t{1},
                                     exclusive, reverse, AsSigned(result.Evaluate(sizes))});
    ABSL_RETURN_IF_ERROR(sizes.status());
    return PrepareCall(machine, std::move(call), {input.buffer, result.buffer});
  };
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
