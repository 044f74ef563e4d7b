#ifndef KILN_COMPILER_CPU_STEP_FRAME_H_
#define KILN_COMPILER_CPU_STEP_FRAME_H_

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/cpu/vector_builder.h"
#include "compiler/schedule/schedule.h"
#include "tensor/kernel_abi.h"

namespace kiln::cpu {

// A function of tensor/kernel_abi.h under construction, and what it is passed.
class StepFrame {
 public:
  // Adds the function to the module and leaves `b` at its start. `slots` gives each buffer's
  // position among those passed at launch.
  StepFrame(VectorBuilder& b, llvm::Module& module, std::span<const schedule::Buffer> buffers,
            std::span<const int> slots);

  // These values may be used anywhere in the function.
  llvm::Value* first_item() const { return function_->getArg(2); }
  llvm::Value* end_item() const { return function_->getArg(3); }
  llvm::Value* Address(int buffer);
  llvm::Value* Size(const Dim& size);

  // Ends the current block.
  void Return(StepStatus status);
  // Has Return wait for streaming stores.
  void NoteStreaming() { streams_ = true; }

  // The symbolic sizes that the launch must pass, in order.
  const std::vector<Dim>& arguments() const { return arguments_; }

 private:
  llvm::Value* LoadAtEntry(llvm::Type* type, llvm::Value* array, int position);

  VectorBuilder& b_;
  std::span<const schedule::Buffer> buffers_;
  std::span<const int> slots_;
  llvm::Function* function_;
  absl::flat_hash_map<int, llvm::Value*> addresses_;
  absl::flat_hash_map<Dim, llvm::Value*> sizes_;
  std::vector<Dim> arguments_;
  bool streams_ = false;
};

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_STEP_FRAME_H_
