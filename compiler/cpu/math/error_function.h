#ifndef KILN_COMPILER_CPU_MATH_ERROR_FUNCTION_H_
#define KILN_COMPILER_CPU_MATH_ERROR_FUNCTION_H_

#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

Vec Erf(Vec x);
Vec Erfc(Vec x);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_ERROR_FUNCTION_H_
