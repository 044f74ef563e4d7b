#ifndef KILN_COMPILER_CPU_TESTING_STEP_TESTER_H_
#define KILN_COMPILER_CPU_TESTING_STEP_TESTER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/cpu/machine_code.h"
#include "compiler/ir/op.h"
#include "tensor/dtype.h"
#include "tensor/target.h"
#include "tests/aarch64/emulator.h"

namespace llvm {
class Value;
}

namespace kiln::cpu {

class VectorBuilder;

inline constexpr Target kAllTargets[] = {Target::kX86_64, Target::kAvx2, Target::kAvx512,
                                         Target::kAarch64};

// Compiles a StepFunction that runs what `body` emits for each item, given the addresses of its
// buffers. Invalid IR is fatal.
using LoopBody = absl::FunctionRef<void(VectorBuilder&, const std::vector<llvm::Value*>& buffers,
                                        llvm::Value* item)>;
absl::StatusOr<MachineCode> CompileLoop(Target target, int buffer_count, LoopBody body);

// Makes the call natively or under emulation. False if this machine can do neither.
bool RunStep(Target target, const StepCall& call);

// Elements of any type, each in the low bits of a word.
using Elements = std::vector<uint64_t>;

struct ElementwiseCase {
  Op op;
  DType type;
  DType result_type;
  int arity = 1;
  // Makes the last operand a constant in the code.
  std::optional<uint64_t> constant;
};

// Compiles the op, and applies it to `x`, and `y` if it takes two, unless RunStep cannot.
std::optional<Elements> Apply(Target target, const ElementwiseCase& test, const Elements& x,
                              const Elements& y);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_TESTING_STEP_TESTER_H_
