#ifndef KILN_TESTS_ASCEND_SIM_CORE_ARITHMETIC_H_
#define KILN_TESTS_ASCEND_SIM_CORE_ARITHMETIC_H_

#include <cstdint>

#include "tests/ascend_sim/core/element.h"

namespace kiln::ascend_sim {

enum class Operation : uint8_t {
  kNone,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMax,
  kMin,
  kPower,
  kShiftLeft,
  kShiftRight,
  kAnd,
  kOr,
  kXor,
  // Those from here on have one operand.
  kNot,
  kAbs,
  kRelu,
  kReciprocal,
  kSqrt,
  kRsqrt,
  kExp,
  kLog,
};

constexpr bool IsUnary(Operation operation) { return operation >= Operation::kNot; }
constexpr bool IsBitwise(Operation operation) {
  return operation >= Operation::kAnd && operation <= Operation::kNot;
}

// a[i] = operation(a[i], b[i]). A unary operation ignores the values in b.
void Apply(Operation operation, float* a, const float* b, int64_t count);
void Apply(Operation operation, int64_t* a, const int64_t* b, int64_t count);
void Apply(Operation operation, uint8_t* a, const uint8_t* b, int64_t count);

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_CORE_ARITHMETIC_H_
