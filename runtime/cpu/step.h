// The steps of a CPU kernel.

#ifndef KILN_RUNTIME_CPU_STEP_H_
#define KILN_RUNTIME_CPU_STEP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/sizes.h"

namespace kiln {
namespace v1 {
class ConvolutionStep;
class LoopNestStep;
class MatMulStep;
}  // namespace v1

// A step with every size fixed.
class PreparedStep {
 public:
  virtual ~PreparedStep() = default;

  virtual int64_t scratch_bytes() const = 0;
  // `buffers` holds the kernel's inputs, outputs and temporaries.
  virtual absl::Status Run(void* const* buffers, std::byte* scratch) const = 0;
};

// Prepares a step for the values of its kernel's symbols.
using LoadedStep = std::function<absl::StatusOr<std::unique_ptr<PreparedStep>>(SizeEvaluator&)>;

// Each of these reports a malformed step to the parser. `code` is the kernel's, where it is mapped.
LoadedStep LoadLoopNest(const v1::LoopNestStep& step, std::string_view code, SizeParser& parser);
LoadedStep LoadMatMul(const v1::MatMulStep& step, int buffer_count, SizeParser& parser);
LoadedStep LoadConvolution(const v1::ConvolutionStep& step, int buffer_count, SizeParser& parser);

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_STEP_H_
