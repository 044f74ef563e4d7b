// The steps of a CPU kernel.

#ifndef KILN_RUNTIME_CPU_STEP_H_
#define KILN_RUNTIME_CPU_STEP_H_

#include <string_view>

#include "runtime/stepped_kernel.h"

namespace kiln {
namespace v1 {
class ConvolutionStep;
class LoopNestStep;
class MatMulStep;
}  // namespace v1

// Each of these reports a malformed step to the parser. `code` is the kernel's, where it is mapped.
LoadedStep LoadLoopNest(const v1::LoopNestStep& step, std::string_view code, SizeParser& parser);
LoadedStep LoadMatMul(const v1::MatMulStep& step, int buffer_count, SizeParser& parser);
LoadedStep LoadConvolution(const v1::ConvolutionStep& step, int buffer_count, SizeParser& parser);

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_STEP_H_
