// Elementwise functions that no primitive computes.

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/rules.h"

namespace kiln::ops {
namespace {

absl::StatusOr<Value> Square(Builder&, Operands x, const Attributes&) { return x[0] * x[0]; }

}  // namespace

std::vector<OpDef> MathOps() {
  return {
      {.name = "Square", .expand = Square},
  };
}

}  // namespace kiln::ops
