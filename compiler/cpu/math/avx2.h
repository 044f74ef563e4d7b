// Float32 functions that gain from AVX2's lookup in a table of eight.

#ifndef KILN_COMPILER_CPU_MATH_AVX2_H_
#define KILN_COMPILER_CPU_MATH_AVX2_H_

#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

inline bool IsAvx2Single(Vec x) {
  return x.target() == Target::kAvx2 && x.dtype() == DType::kFloat32;
}

Vec Avx2Erf(Vec x);  // 20 instructions

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_AVX2_H_
