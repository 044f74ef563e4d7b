// The hottest float32 functions, from AVX-512's table lookups and exponent instructions.

#ifndef KILN_COMPILER_CPU_MATH_AVX512_H_
#define KILN_COMPILER_CPU_MATH_AVX512_H_

#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

inline bool IsAvx512Single(Vec x) {
  return x.target() == Target::kAvx512 && x.dtype() == DType::kFloat32;
}

Vec Avx512Exp(Vec x);   // 9 instructions
Vec Avx512Log(Vec x);   // 11
Vec Avx512Tanh(Vec x);  // 12
Vec Avx512Erf(Vec x);   // 14

// Half an ULP closer than Avx512Exp, but only for |x| < 2^60.
Vec Avx512BoundedExp(Vec x);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_AVX512_H_
