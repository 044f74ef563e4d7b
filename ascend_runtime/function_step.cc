// Kiln's own code, on the vector cores.

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "ascend_runtime/steps.h"
#include "proto/kernel.pb.h"
#include "tensor/ascend_abi.h"

namespace kiln::npu {
namespace {

class FunctionStep final : public PreparedStep {
 public:
  FunctionStep(const Machine& machine, acl::Function function, std::vector<int> buffers,
               std::vector<int64_t> sizes, int64_t items)
      : machine_(machine),
        function_(function),
        buffers_(std::move(buffers)),
        sizes_(std::move(sizes)),
        blocks_(std::min(items, machine.vector_cores)) {}

  int64_t scratch_bytes() const override { return 0; }

  absl::Status Run(void* const* buffers, std::byte*) const override {
    if (blocks_ == 0) return absl::OkStatus();
    absl::InlinedVector<void*, 16> addresses;
    for (const int buffer : buffers_) addresses.push_back(buffers[buffer]);
    std::vector<uint64_t> words =
        ArgumentBlock(machine_.target, machine_.sync_address, addresses, sizes_, blocks_);
    Stream& stream = machine_.stream;
    ABSL_RETURN_IF_ERROR(stream.Enter());
    // CANN copies the arguments before it returns.
    return KILN_ACL(stream.cann(), aclrtLaunchKernelWithHostArgs, function_, blocks_,
                    stream.handle(), nullptr, words.data(), words.size() * sizeof words[0], nullptr,
                    0);
  }

 private:
  const Machine& machine_;
  acl::Function function_;
  std::vector<int> buffers_;
  std::vector<int64_t> sizes_;
  uint32_t blocks_;
};

}  // namespace

absl::StatusOr<LoadedStep> LoadStep(const v1::DeviceFunctionStep& step, const StepScope& scope) {
  SizeParser& parser = scope.parser;
  parser.Require(static_cast<size_t>(step.binary()) < scope.binaries.size() &&
                     std::ranges::all_of(step.buffers(), [&](int i) { return scope.HasBuffer(i); }),
                 "a step does not fit its kernel");
  parser.Require(step.buffers_size() + step.arguments_size() <= kMaxDeviceArguments,
                 "a step's arguments do not fit the argument block");
  ABSL_RETURN_IF_ERROR(parser.status());
  acl::Function function = nullptr;
  ABSL_RETURN_IF_ERROR(KILN_ACL(scope.machine.stream.cann(), aclrtBinaryGetFunction,
                                scope.binaries[step.binary()], step.function().c_str(), &function));
  return [&machine = scope.machine, function, items = parser.Parse(step.items()),
          buffers = std::vector<int>(step.buffers().begin(), step.buffers().end()),
          arguments = parser.ParseAll(step.arguments())](SizeEvaluator& sizes) {
    return std::make_unique<FunctionStep>(machine, function, buffers, sizes.Values(arguments),
                                          sizes.Size(items));
  };
}

absl::Status QueueZeros(Stream& stream, void* address, int64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(stream.Enter());
  return KILN_ACL(stream.cann(), aclrtMemsetAsync, address, bytes, 0, bytes, stream.handle());
}

}  // namespace kiln::npu
