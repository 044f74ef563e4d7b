#ifndef KILN_COMPILER_CPU_FOLD_H_
#define KILN_COMPILER_CPU_FOLD_H_

#include <cstdint>

#include "compiler/cpu/control_flow.h"
#include "compiler/cpu/vector_builder.h"
#include "compiler/ir/op.h"

namespace kiln::cpu {

// A vector with the same bits in every lane.
llvm::Value* ConstantVector(VectorBuilder& b, DType dtype, uint64_t bits);

// The arithmetic of one reduction on one element type.
class Fold {
 public:
  Fold(VectorBuilder& b, Op reduction, DType dtype) : b_(b), reduction_(reduction), dtype_(dtype) {}

  // Whether a long chain of steps loses more than the numeric contract allows.
  bool NeedsWideTotal() const { return reduction_ == Op::kReduceSum && dtype_ == DType::kFloat32; }
  // The same reduction on float64.
  Fold Wide() const { return {b_, reduction_, DType::kFloat64}; }

  llvm::Value* Identity() const;
  // Folds in one term, or the product of two. Lanes that `mask` turns off keep their totals.
  llvm::Value* Step(llvm::Value* total, const Values& term, llvm::Value* mask = nullptr) const;
  // Folds a power of two of vectors, lane by lane.
  llvm::Value* AcrossVectors(Values vectors) const;
  // Folds a vector's lanes, and leaves the result in every lane.
  llvm::Value* AcrossLanes(llvm::Value* vector) const;
  // Folds each two neighbouring lanes of `first`, and then of `second`, into one.
  llvm::Value* AcrossPairs(llvm::Value* first, llvm::Value* second) const;

 private:
  VectorBuilder& b_;
  Op reduction_;
  DType dtype_;
};

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_FOLD_H_
