#ifndef KILN_COMPILER_CPU_MATH_POWER_H_
#define KILN_COMPILER_CPU_MATH_POWER_H_

#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

// C's pow on floats, with all its special cases.
Vec Pow(Vec x, Vec y);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_POWER_H_
