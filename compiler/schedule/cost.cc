#include "compiler/schedule/cost.h"

#include <algorithm>
#include <limits>

namespace kiln::schedule {

int OpCost(Op op) {
  switch (op) {
    case Op::kDiv:
    case Op::kSqrt:
    case Op::kRsqrt:
      return 8;
    case Op::kExp:
      return 12;
    case Op::kExpm1:
    case Op::kLog:
    case Op::kLog1p:
    case Op::kTanh:
    case Op::kSigmoid:
    case Op::kErf:
      return 18;
    case Op::kErfc:
    case Op::kSin:
    case Op::kCos:
    case Op::kAtan:
    case Op::kPow:
    case Op::kFloorDiv:
    case Op::kMod:
    case Op::kFloorMod:
      return 40;
    case Op::kMaximum:
    case Op::kMinimum:
    case Op::kReduceMax:
    case Op::kReduceMin:
      return 2;
    default:
      return IsView(op) ? 0 : 1;
  }
}

int InstructionCost(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::kConstant ? 0 : OpCost(instruction.op);
}

int64_t Estimate(const Dim& size) {
  if (size.is_constant()) return size.constant();
  constexpr int64_t kTypicalSymbol = 256;
  const Dim value = size.Substitute([](std::string_view) { return Dim(kTypicalSymbol); });
  return value.is_constant() ? std::max<int64_t>(value.constant(), 1)
                             : std::numeric_limits<int32_t>::max();
}

}  // namespace kiln::schedule
