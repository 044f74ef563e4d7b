// The steps of an Ascend kernel.

#ifndef KILN_ASCEND_RUNTIME_STEPS_H_
#define KILN_ASCEND_RUNTIME_STEPS_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "ascend_runtime/op_launcher.h"
#include "ascend_runtime/stream.h"
#include "runtime/stepped_kernel.h"
#include "tensor/target.h"

namespace kiln {
namespace v1 {
class AclnnStep;
class ConvolutionGradientStep;
class ConvolutionStep;
class CumSumStep;
class DeviceFunctionStep;
class MatMulStep;
class PoolingStep;
class ScatterStep;
}  // namespace v1

namespace npu {

// What steps need of the card that they run on.
struct Machine {
  Stream& stream;
  OpLauncher& launcher;
  Target target;
  int64_t vector_cores;
  // Null on a 950.
  void* sync_address;
};

// The kernel that a step is loaded for.
struct StepScope {
  const Machine& machine;
  std::span<const acl::Binary> binaries;
  int buffer_count;
  SizeParser& parser;

  bool HasBuffer(int buffer) const { return buffer >= 0 && buffer < buffer_count; }
};

// Each of these reports a malformed step to the parser, and returns CANN's errors.
absl::StatusOr<LoadedStep> LoadStep(const v1::DeviceFunctionStep& step, const StepScope& scope);
absl::StatusOr<LoadedStep> LoadStep(const v1::MatMulStep& step, const StepScope& scope);
absl::StatusOr<LoadedStep> LoadStep(const v1::ConvolutionStep& step, const StepScope& scope);
absl::StatusOr<LoadedStep> LoadStep(const v1::ConvolutionGradientStep& step,
                                    const StepScope& scope);
absl::StatusOr<LoadedStep> LoadStep(const v1::PoolingStep& step, const StepScope& scope);
absl::StatusOr<LoadedStep> LoadStep(const v1::ScatterStep& step, const StepScope& scope);
absl::StatusOr<LoadedStep> LoadStep(const v1::CumSumStep& step, const StepScope& scope);
absl::StatusOr<LoadedStep> LoadStep(const v1::AclnnStep& step, const StepScope& scope);

// Queues the zeroing of device memory.
absl::Status QueueZeros(Stream& stream, void* address, int64_t bytes);

}  // namespace npu
}  // namespace kiln

#endif  // KILN_ASCEND_RUNTIME_STEPS_H_
