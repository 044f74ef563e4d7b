#ifndef KILN_COMPILER_CPU_CONTROL_FLOW_H_
#define KILN_COMPILER_CPU_CONTROL_FLOW_H_

#include <cstdint>

#include "compiler/cpu/vector_builder.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace kiln::cpu {

using Values = llvm::SmallVector<llvm::Value*, 4>;

// Emits `for (i = begin; i < end; i += step) body(i)` on int64. The body may replace the values in
// `carried`, which afterwards holds those of the last iteration. A loop that is known to run once,
// or never, leaves no loop behind.
void EmitLoop(VectorBuilder& b, llvm::Value* begin, llvm::Value* end, int64_t step, Values& carried,
              llvm::function_ref<void(llvm::Value* i)> body);

void EmitIfElse(VectorBuilder& b, llvm::Value* condition, llvm::function_ref<void()> if_true,
                llvm::function_ref<void()> if_false);

// Integer arithmetic for addresses and loop bounds. With no middle end to clean up afterwards,
// these leave out what changes nothing.
llvm::Value* Sum(VectorBuilder& b, llvm::Value* x, llvm::Value* y);
llvm::Value* Product(VectorBuilder& b, llvm::Value* x, llvm::Value* y);
llvm::Value* Smaller(VectorBuilder& b, llvm::Value* x, llvm::Value* y);
bool IsConstant(llvm::Value* x, int64_t value);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_CONTROL_FLOW_H_
