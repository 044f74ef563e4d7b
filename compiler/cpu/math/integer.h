// Integer operations that never trap: dividing by zero gives 0, and whatever overflows wraps.

#ifndef KILN_COMPILER_CPU_MATH_INTEGER_H_
#define KILN_COMPILER_CPU_MATH_INTEGER_H_

#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

Vec IntegerDiv(Vec x, Vec y);  // Truncates.
Vec IntegerMod(Vec x, Vec y);  // Has the sign of x.
Vec IntegerFloorDiv(Vec x, Vec y);
Vec IntegerFloorMod(Vec x, Vec y);  // Has the sign of y.

// A negative exponent gives 0, unless the base is 1 or -1.
Vec IntegerPow(Vec x, Vec y);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_INTEGER_H_
