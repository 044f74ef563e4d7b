#ifndef KILN_COMPILER_CPU_VECTOR_BUILDER_H_
#define KILN_COMPILER_CPU_VECTOR_BUILDER_H_

#include "llvm/IR/IRBuilder.h"
#include "tensor/dtype.h"
#include "tensor/target.h"

namespace kiln::cpu {

// Elements per vector, whatever their type: as many as a register holds of float32.
constexpr int VectorLanes(Target target) {
  return target == Target::kAvx512 ? 16 : target == Target::kAvx2 ? 8 : 4;
}

// An IRBuilder that knows the target, and how Kiln's element types are held in vectors: bool as
// i1, float16 and bfloat16 as their bits in an i16, complex64 as its bits in an i64.
class VectorBuilder : public llvm::IRBuilder<> {
 public:
  VectorBuilder(llvm::LLVMContext& context, Target target)
      : llvm::IRBuilder<>(context), target_(target) {}

  Target target() const { return target_; }
  int lanes() const { return VectorLanes(target_); }

  llvm::Type* ElementType(DType dtype) {
    if (dtype == DType::kBool) return getInt1Ty();
    if (dtype == DType::kFloat32) return getFloatTy();
    if (dtype == DType::kFloat64) return getDoubleTy();
    return getIntNTy(8 * ByteSize(dtype));
  }
  llvm::VectorType* VectorOf(llvm::Type* element) const {
    return llvm::FixedVectorType::get(element, lanes());
  }
  llvm::VectorType* VectorOf(DType dtype) { return VectorOf(ElementType(dtype)); }
  llvm::Value* Splat(llvm::Value* scalar) { return CreateVectorSplat(lanes(), scalar); }

 private:
  Target target_;
};

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_VECTOR_BUILDER_H_
