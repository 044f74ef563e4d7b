#ifndef KILN_COMPILER_CPU_ELEMENTWISE_H_
#define KILN_COMPILER_CPU_ELEMENTWISE_H_

#include "absl/types/span.h"
#include "compiler/cpu/vector_builder.h"
#include "compiler/ir/op.h"

namespace kiln::cpu {

// Emits an elementwise op on whole vectors, inline, keeping docs/numerics.md. It never traps,
// whatever the lanes hold. It may add basic blocks for rare slow paths, and leaves the builder at
// the end of the block where the result is available.
//
// `operand_type` is that of the last operand. Half types reach only Cast and Select, and complex64
// only Select, Complex, CReal and CImag: the schedule has expanded the rest.
llvm::Value* EmitElementwise(VectorBuilder& builder, Op op, DType operand_type, DType result_type,
                             absl::Span<llvm::Value* const> operands);

// a * b + c on floats, with one rounding if the target has the instruction and two if not.
llvm::Value* EmitMultiplyAdd(VectorBuilder& builder, llvm::Value* a, llvm::Value* b,
                             llvm::Value* c);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_ELEMENTWISE_H_
