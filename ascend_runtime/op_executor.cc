#include "ascend_runtime/op_executor.h"

#include <array>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace kiln::npu {
namespace {

acl::DataType DataTypeOf(DType dtype) {
  using enum acl::DataType;
  // In the order of DType.
  constexpr acl::DataType kTypes[] = {kBool,     kInt8,   kInt16,  kInt32,    kInt64,
                                      kUint8,    kUint16, kUint32, kUint64,   kFloat16,
                                      kBfloat16, kFloat,  kDouble, kComplex64};
  static_assert(std::size(kTypes) == static_cast<int>(DType::kComplex64));
  return kTypes[static_cast<int>(dtype) - 1];
}

// Ops tile by the storage's shape, so a tensor that is all of its storage gives it its own.
std::vector<int64_t> StorageShape(const OpTensor& tensor) {
  if (tensor.elements() == 0 || (tensor.offset == 0 && tensor.is_dense())) return tensor.shape;
  int64_t last = tensor.offset;
  for (size_t i = 0; i < tensor.shape.size(); ++i)
    last += (tensor.shape[i] - 1) * tensor.strides[i];
  return {last + 1};
}

}  // namespace

// Calls a function whose signature is known only at run time. The x86-64 and AArch64 conventions
// give each pointer or integer one word, and let a function ignore what follows its own parameters.
// So one call with all of them serves every op.
class OpExecutor::Frame {
 public:
  void Add(int64_t integer) { words_.at(word_count_++) = integer; }
  void Add(const void* pointer) { Add(reinterpret_cast<int64_t>(pointer)); }

  int Call(void* function) const {
    return std::apply(
        [function](auto... arguments) {
          return reinterpret_cast<int (*)(decltype(arguments)...)>(function)(arguments...);
        },
        words_);
  }

 private:
  std::array<int64_t, kMaxOpArguments + 2> words_ = {};
  int word_count_ = 0;
};

absl::StatusOr<std::unique_ptr<OpExecutor>> OpExecutor::Create(Stream& stream, const OpCall& call,
                                                               std::span<void* const> addresses) {
  std::unique_ptr<OpExecutor> made(new OpExecutor(stream, call));
  Frame frame;
  for (const OpArgument& argument : call.arguments) {
    ABSL_RETURN_IF_ERROR(made->Pass(argument, addresses, frame));
  }
  acl::OpExecutor* executor = nullptr;
  frame.Add(&made->workspace_bytes_);
  frame.Add(&executor);
  ABSL_RETURN_IF_ERROR(stream.cann().ToStatus(frame.Call(call.functions.get_workspace_size),
                                              absl::StrCat(call.name, "GetWorkspaceSize")));
  if (executor == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat(
        call.name, " made no executor: it does not take ", call.arguments.size(), " arguments"));
  }
  made->executor_ = executor;
  return made;
}

absl::Status OpExecutor::Pass(const OpArgument& argument, std::span<void* const> addresses,
                              Frame& frame) {
  const Cann& cann = stream_.cann();
  if (const auto* tensor = std::get_if<OpTensor>(&argument)) {
    const std::vector<int64_t> storage = StorageShape(*tensor);
    acl::Tensor* made = cann.aclCreateTensor(
        tensor->shape.data(), tensor->shape.size(), DataTypeOf(tensor->dtype),
        tensor->strides.data(), tensor->offset, tensor->format, storage.data(), storage.size(),
        addresses.empty() ? nullptr : addresses[operands_.size()]);
    if (made == nullptr) return cann.ToStatus(acl::kOpInvalidArgument, "aclCreateTensor");
    operands_.push_back({made, tensor->written});
    frame.Add(made);
  } else if (const auto* integers = std::get_if<std::vector<int64_t>>(&argument)) {
    acl::IntArray* made = cann.aclCreateIntArray(integers->data(), integers->size());
    if (made == nullptr) return cann.ToStatus(acl::kOpInvalidArgument, "aclCreateIntArray");
    frame.Add(arrays_.emplace_back(made));
  } else if (const auto* mask = std::get_if<OutputMask>(&argument)) {
    acl::BoolArray* made = cann.aclCreateBoolArray(mask->data(), mask->size());
    if (made == nullptr) return cann.ToStatus(acl::kOpInvalidArgument, "aclCreateBoolArray");
    frame.Add(masks_.emplace_back(made));
  } else {
    frame.Add(std::get<int64_t>(argument));
  }
  return absl::OkStatus();
}

OpExecutor::~OpExecutor() {
  stream_.AfterQueuedWork([&cann = stream_.cann(), executor = executor_,
                           operands = std::move(operands_), arrays = std::move(arrays_),
                           masks = std::move(masks_)] {
    if (executor != nullptr) cann.aclDestroyAclOpExecutor(executor);
    for (const Operand& operand : operands) cann.aclDestroyTensor(operand.tensor);
    for (const acl::IntArray* array : arrays) cann.aclDestroyIntArray(array);
    for (const acl::BoolArray* mask : masks) cann.aclDestroyBoolArray(mask);
  });
}

bool OpExecutor::MakeRepeatable() {
  // Taking the status clears CANN's text, which would otherwise turn up in the next error.
  repeatable_ = KILN_ACL(stream_.cann(), aclSetAclOpExecutorRepeatable, executor_).ok();
  return repeatable_;
}

absl::Status OpExecutor::SetAddresses(std::span<void* const> addresses) {
  const Cann& cann = stream_.cann();
  size_t inputs = 0, outputs = 0;
  for (const auto& [tensor, written] : operands_) {
    void* address = addresses[inputs + outputs];
    ABSL_RETURN_IF_ERROR(
        written ? KILN_ACL(cann, aclSetOutputTensorAddr, executor_, outputs++, tensor, address)
                : KILN_ACL(cann, aclSetInputTensorAddr, executor_, inputs++, tensor, address));
  }
  return absl::OkStatus();
}

absl::Status OpExecutor::Launch(void* workspace) {
  acl::OpExecutor* executor = repeatable_ ? executor_ : std::exchange(executor_, nullptr);
  const int result = launch_(workspace_bytes_ > 0 ? workspace : nullptr, workspace_bytes_, executor,
                             stream_.handle());
  return stream_.cann().ToStatus(result, name_);
}

}  // namespace kiln::npu
