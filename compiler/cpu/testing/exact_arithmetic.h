// What each elementwise op should give, worked out in long double, which holds every element of
// every real type.

#ifndef KILN_COMPILER_CPU_TESTING_EXACT_ARITHMETIC_H_
#define KILN_COMPILER_CPU_TESTING_EXACT_ARITHMETIC_H_

#include <cstdint>

#include "compiler/cpu/testing/step_tester.h"

namespace kiln::cpu {

long double Decode(DType type, uint64_t bits);
// For integers, float32 and float64.
uint64_t Encode(DType type, long double value);

// The result before any rounding to a float type.
long double ExactResult(const ElementwiseCase& test, long double x, long double y);

// How far `actual` is from `exact`, in units of the last place: 0 if it is the correctly rounded
// value, and infinite for a wrong integer, a wrong sign, or a NaN on one side only.
double UlpError(DType type, long double actual, long double exact);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_TESTING_EXACT_ARITHMETIC_H_
