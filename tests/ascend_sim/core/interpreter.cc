#include <cmath>
#include <cstring>

#include "tests/ascend_sim/core/failure.h"
#include "tests/ascend_sim/core/function.h"

namespace kiln::ascend_sim {
namespace {

// A block that takes more jumps than this counts as one that never ends.
constexpr int64_t kMaxJumps = int64_t{1} << 31;
constexpr int kMaxOperands = 8;

template <typename T>
uint64_t Compares(T a, T b, int wanted) {
  return ((a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered) & wanted) != 0;
}

// LLVM leaves these two undefined. A tile's tail holds garbage and gets here too, so they must not
// trap; they give poison instead.
uint64_t Divide(__int128 a, __int128 b, bool remainder) {
  if (b == 0) return ~uint64_t{0};
  return remainder ? a % b : a / b;
}
uint64_t ToInteger(double value) {
  return std::abs(value) < 0x1p64 ? static_cast<__int128>(value) : -1;
}

void CallLibrary(const Function::LibraryCall& call, const uint64_t* registers, Core& core) {
  Operand operands[kMaxOperands];
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const std::vector<Register>& fields = call.arguments[i].fields;
    Operand& operand = operands[i];
    operand.space = call.arguments[i].space;
    operand.type = call.routine.parameters[i].type;
    operand.base = registers[fields[0]];
    if (operand.space == Space::kValue) continue;
    operand.offset = registers[fields[1]];
    const int rank = operand.rank = fields.size() / 2 - 1;
    for (int axis = 0; axis < rank; ++axis) {
      operand.sizes[3 - rank + axis] = registers[fields[2 + axis]];
      operand.strides[3 - rank + axis] = registers[fields[2 + rank + axis]];
    }
  }
  try {
    call.routine.Run(core, {operands, call.arguments.size()});
  } catch (const Failure& failure) {
    Fail(failure.code, call.name, ": ", failure.text);
  }
}

// Loads or stores one value.
uint64_t Access(const Instruction& instruction, uint64_t address, uint64_t value, Core& core) {
  const auto space = static_cast<Space>(instruction.c);
  const bool store = instruction.opcode == Opcode::kStore;
  const int bytes = (Bits(instruction.type) + 7) / 8;
  if (address % bytes != 0) Trap("a scalar access of ", bytes, " bytes is not aligned");
  uint8_t* memory = core.Locate(space, address, bytes);
  if (space != Space::kStack) core.Count(1, 1);
  if (space == Space::kGlobal) {
    (store ? core.counters.written_bytes : core.counters.read_bytes) += bytes;
  }
  if (store) {
    std::memcpy(memory, &value, bytes);
  } else {
    std::memcpy(&value, memory, bytes);
  }
  return value;
}

}  // namespace

void RunBlock(const Function& function, std::span<const uint64_t> arguments, int64_t block,
              int64_t blocks, Core& core) {
  using enum Opcode;
  core.Start(function.stack_bytes);
  std::vector<uint64_t> registers = function.registers;
  for (size_t i = 0; i < arguments.size(); ++i) {
    registers[function.parameters[i].destination] = arguments[i];
  }
  int64_t jumps = 0;
  for (size_t position = 0;;) {
    const Instruction& instruction = function.code[position++];
    const auto [opcode, type, source, destination, first, second, c] = instruction;
    const uint64_t a = registers[first], b = registers[second];
    const int64_t signed_a = SignExtend(a, Bits(source)), signed_b = SignExtend(b, Bits(source));
    uint64_t result;
    switch (opcode) {
      case kMove:
        result = a;
        break;
      case kAdd:
        result = a + b;
        break;
      case kSubtract:
        result = a - b;
        break;
      case kMultiply:
        result = a * b;
        break;
      case kDivideSigned:
      case kRemainderSigned:
        result = Divide(signed_a, signed_b, opcode == kRemainderSigned);
        break;
      case kDivideUnsigned:
      case kRemainderUnsigned:
        result = Divide(a, b, opcode == kRemainderUnsigned);
        break;
      case kShiftLeft:
        result = a << b % 64;
        break;
      case kShiftRightSigned:
        result = signed_a >> b % 64;
        break;
      case kShiftRightUnsigned:
        result = a >> b % 64;
        break;
      case kAnd:
        result = a & b;
        break;
      case kOr:
        result = a | b;
        break;
      case kXor:
        result = a ^ b;
        break;
      case kSignExtend:
        result = signed_a;
        break;
      case kSelect:
        result = a ? b : registers[c];
        break;
      case kCompareSigned:
        result = Compares(signed_a, signed_b, c);
        break;
      case kCompareUnsigned:
        result = Compares(a, b, c);
        break;
      case kCompareReal:
        result = Compares(Decode(source, a), Decode(source, b), c);
        break;
      case kReal:
        result = Encode(type, function.real_functions[c](Decode(source, a), Decode(source, b)));
        break;
      case kSignedToReal:
        result =
            Encode(type, type == Type::kDouble ? signed_a : double{static_cast<float>(signed_a)});
        break;
      case kUnsignedToReal:
        result = Encode(type, type == Type::kDouble ? a : double{static_cast<float>(a)});
        break;
      case kRealToInteger:
        result = ToInteger(Decode(source, a));
        break;
      case kLoad:
        result = Access(instruction, a, 0, core);
        break;
      case kBlockIndex:
        result = block;
        break;
      case kBlockCount:
        result = blocks;
        break;
      case kGetControl:
        result = core.control;
        break;

      case kStore:
        Access(instruction, a, b, core);
        continue;
      case kJump:
        Require(++jumps < kMaxJumps, kVectorCoreTimeout, "the block does not end");
        position = c;
        continue;
      case kJumpUnless:
        if (a == 0) position = c;
        continue;
      case kCall:
        CallLibrary(function.calls[c], registers.data(), core);
        continue;
      case kSetControl:
        core.control = a;
        continue;
      case kSetFlag:
        core.SetFlag(a, b, registers[c]);
        continue;
      case kWaitFlag:
        core.WaitFlag(a, b, registers[c]);
        continue;
      case kUnreachable:
        Trap("the code trapped");
      case kReturn:
        return;
    }
    registers[destination] = result & ~uint64_t{0} >> (64 - Bits(type));
  }
}

}  // namespace kiln::ascend_sim
