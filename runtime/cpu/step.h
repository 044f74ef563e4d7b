// The steps of a CPU kernel.

#ifndef KILN_RUNTIME_CPU_STEP_H_
#define KILN_RUNTIME_CPU_STEP_H_

#include <string_view>

#include "runtime/stepped_kernel.h"

namespace kiln {
namespace v1 {
class ConvolutionGradientStep;
class ConvolutionStep;
class CumSumStep;
class LoopNestStep;
class MatMulStep;
class PoolingStep;
class ScatterStep;
}  // namespace v1

// Each of these reports a malformed step to the parser. `code` is the kernel's, where it is mapped.
LoadedStep LoadLoopNest(const v1::LoopNestStep& step, std::string_view code, SizeParser& parser);
LoadedStep LoadConvolutionGradient(const v1::ConvolutionGradientStep& step, int buffer_count,
                                   SizeParser& parser);
LoadedStep LoadPooling(const v1::PoolingStep& step, int buffer_count, SizeParser& parser);
LoadedStep LoadScatter(const v1::ScatterStep& step, int buffer_count, SizeParser& parser);
LoadedStep LoadCumSum(const v1::CumSumStep& step, int buffer_count, SizeParser& parser);
// If the right operand or the filter is in a weight, which may be packed, `weight` is its type.
LoadedStep LoadMatMul(const v1::MatMulStep& step, int buffer_count, SizeParser& parser,
                      const TensorType* weight = nullptr);
LoadedStep LoadConvolution(const v1::ConvolutionStep& step, int buffer_count, SizeParser& parser,
                           const TensorType* weight = nullptr);

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_STEP_H_
