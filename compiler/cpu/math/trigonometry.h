#ifndef KILN_COMPILER_CPU_MATH_TRIGONOMETRY_H_
#define KILN_COMPILER_CPU_MATH_TRIGONOMETRY_H_

#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

Vec Sin(Vec x);
Vec Cos(Vec x);
Vec Atan(Vec x);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_TRIGONOMETRY_H_
