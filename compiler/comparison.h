#ifndef KILN_COMPILER_COMPARISON_H_
#define KILN_COMPILER_COMPARISON_H_

#include "compiler/ir/op.h"

namespace kiln {

// Spells a comparison op with the operators of an emitter's value type. Requires IsComparison(op).
template <typename Emitted>
Emitted EmitComparison(Op op, const Emitted& x, const Emitted& y) {
  switch (op) {
    case Op::kEqual:
      return x == y;
    case Op::kNotEqual:
      return x != y;
    case Op::kLess:
      return x < y;
    case Op::kLessEqual:
      return x <= y;
    case Op::kGreater:
      return x > y;
    default:
      return x >= y;
  }
}

}  // namespace kiln

#endif  // KILN_COMPILER_COMPARISON_H_
