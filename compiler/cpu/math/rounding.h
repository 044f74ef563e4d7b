// Rounding floats to whole numbers, and the divisions that are defined by it.

#ifndef KILN_COMPILER_CPU_MATH_ROUNDING_H_
#define KILN_COMPILER_CPU_MATH_ROUNDING_H_

#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

Vec Floor(Vec x);
Vec Ceil(Vec x);
Vec Round(Vec x);  // Ties go to even.
Vec Trunc(Vec x);

// C's fmod, which is exact and has the sign of x.
Vec Mod(Vec x, Vec y);
// NumPy's remainder and floor_divide.
Vec FloorMod(Vec x, Vec y);
Vec FloorDiv(Vec x, Vec y);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_ROUNDING_H_
