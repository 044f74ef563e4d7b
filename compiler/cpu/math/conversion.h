#ifndef KILN_COMPILER_CPU_MATH_CONVERSION_H_
#define KILN_COMPILER_CPU_MATH_CONVERSION_H_

#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

// Converts between any two real types, rounding once. A float becomes an integer by truncating and
// saturating, with 0 for NaN. Anything but zero becomes true.
Vec Cast(Vec x, DType dtype);

// A complex64 and its two float32 parts.
Vec MakeComplex(Vec real, Vec imaginary);
Vec RealPart(Vec x);
Vec ImaginaryPart(Vec x);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_CONVERSION_H_
