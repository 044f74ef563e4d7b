#ifndef KILN_TESTS_ASCEND_SIM_CORE_FUNCTION_H_
#define KILN_TESTS_ASCEND_SIM_CORE_FUNCTION_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/ascend_sim/core/core.h"
#include "tests/ascend_sim/core/routine.h"

namespace kiln::ascend_sim {

// The number of a 64-bit register. It holds a value's bits, extended with zeros.
using Register = int32_t;

// result = a OP b, unless it says otherwise.
enum class Opcode : uint8_t {
  kMove,
  kAdd,
  kSubtract,
  kMultiply,
  kDivideSigned,
  kDivideUnsigned,
  kRemainderSigned,
  kRemainderUnsigned,
  kShiftLeft,
  kShiftRightSigned,
  kShiftRightUnsigned,
  kAnd,
  kOr,
  kXor,
  kSignExtend,
  kSelect,  // a ? b : c
  // Whether the Outcome of comparing a with b is among those in the number c.
  kCompareSigned,
  kCompareUnsigned,
  kCompareReal,
  kReal,  // real_functions[c](a, b)
  kSignedToReal,
  kUnsignedToReal,
  kRealToInteger,
  kLoad,        // from address a in the Space c
  kStore,       // b, likewise
  kJump,        // to the position c
  kJumpUnless,  // likewise, if a is 0
  kReturn,
  kUnreachable,
  kCall,  // calls[c]
  kBlockIndex,
  kBlockCount,
  kGetControl,
  kSetControl,
  kSetFlag,  // from pipe a to pipe b, the flag c
  kWaitFlag,
};

struct Instruction {
  Opcode opcode;
  // Of the result, and of the operands. Integers are named by the unsigned types.
  Type type = Type::kUint64;
  Type source = Type::kUint64;
  Register result = 0, a = 0, b = 0, c = 0;
};

// A device function with all that it calls inlined, but the library.
struct Function {
  struct Argument {
    Space space;
    // A value, or a view's base, offset, sizes and strides.
    std::vector<Register> fields;
  };
  struct LibraryCall {
    std::string name;
    Routine routine;
    std::vector<Argument> arguments;
  };
  struct Parameter {
    Register destination;
    Type type;
  };

  std::vector<Parameter> parameters;
  // The registers at entry, which hold the constants.
  std::vector<uint64_t> registers;
  std::vector<Instruction> code;
  std::vector<LibraryCall> calls;
  std::vector<double (*)(double, double)> real_functions;
  int64_t stack_bytes = 0;
};

// The kernels in the text of the vendor compiler's LLVM IR for an A2 or A3, by name. Fails on
// whatever it does not know.
std::map<std::string, Function> Translate(std::string_view llvm_ir);

// Runs one block, with a value for each parameter.
void RunBlock(const Function& function, std::span<const uint64_t> arguments, int64_t block,
              int64_t blocks, Core& core);

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_CORE_FUNCTION_H_
