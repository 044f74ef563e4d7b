#ifndef KILN_COMPILER_CPU_MATH_EXPONENTIAL_H_
#define KILN_COMPILER_CPU_MATH_EXPONENTIAL_H_

#include "compiler/cpu/math/float_parts.h"
#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

Vec Exp(Vec x);
Vec Expm1(Vec x);
Vec Tanh(Vec x);
Vec Sigmoid(Vec x);

// e^x for an argument known to more bits than float64 holds.
Vec Exp(DoubleDouble x);
// e^x to float32's accuracy whatever x's type, for a result that is a normal number of that type.
Vec RoughExp(Vec x);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_EXPONENTIAL_H_
