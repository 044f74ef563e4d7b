#ifndef KILN_COMPILER_CPU_MACHINE_CODE_H_
#define KILN_COMPILER_CPU_MACHINE_CODE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/target.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace kiln::cpu {

// Code and constants in one relocated block, which runs at any multiple of 4 KiB.
struct MachineCode {
  std::string bytes;
  // The offset of each function that the module defines, in the module's order.
  std::vector<int64_t> entries;
};

// An empty module with the target's triple and data layout.
std::unique_ptr<llvm::Module> NewModule(llvm::LLVMContext& context, Target target);

// Runs LLVM's back end, and no middle end, on a module from NewModule. The module may hold private
// constant arrays. Code that would call out of the block is an Internal error. Not thread-safe.
absl::StatusOr<MachineCode> GenerateMachineCode(llvm::Module& module, Target target);

// The same code as assembly text.
absl::StatusOr<std::string> GenerateAssembly(llvm::Module& module, Target target);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MACHINE_CODE_H_
