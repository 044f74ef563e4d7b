// How generated CPU code is called. This header depends on nothing else in Kiln.

#ifndef KILN_TENSOR_KERNEL_ABI_H_
#define KILN_TENSOR_KERNEL_ABI_H_

#include <cstdint>

namespace kiln {

inline constexpr int32_t kKernelAbiVersion = 1;

enum class StepStatus : int32_t {
  kOk = 0,
  kIndexOutOfRange = 1,
};

// Runs work items [begin, end) of one loop nest; the range must not be empty. The function calls
// nothing, starts no thread and touches no memory but its stack and what is passed here.
//
//   buffers    the kernel's inputs, outputs and temporaries. None needs more than the alignment of
//              its elements. A buffer that the kernel writes must not overlap any other.
//   arguments  the values of LoopNestStep.arguments.
//   scratch    LoopNestStep.scratch_bytes of memory that no concurrent call uses.
using StepFunction = StepStatus (*)(void* const* buffers, const int64_t* arguments, int64_t begin,
                                    int64_t end, void* scratch);

}  // namespace kiln

#endif  // KILN_TENSOR_KERNEL_ABI_H_
