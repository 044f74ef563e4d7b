#include "compiler/cpu/fold.h"

#include <cstring>

#include "compiler/cpu/elementwise.h"
#include "compiler/schedule/legalize.h"

namespace kiln::cpu {
namespace {

Op Combiner(Op reduction) {
  switch (reduction) {
    case Op::kReduceSum:
      return Op::kAdd;
    case Op::kReduceProd:
      return Op::kMul;
    case Op::kReduceMax:
      return Op::kMaximum;
    default:
      return Op::kMinimum;
  }
}

}  // namespace

llvm::Value* ConstantVector(VectorBuilder& b, DType dtype, uint64_t bits) {
  if (dtype == DType::kBool) return b.Splat(b.getInt1(bits != 0));
  return b.Splat(b.CreateBitCast(b.getIntN(8 * ByteSize(dtype), bits), b.ElementType(dtype)));
}

llvm::Value* Fold::Identity() const {
  uint64_t bits = 0;
  std::memcpy(&bits, schedule::ReductionIdentity(reduction_, dtype_).data(), ByteSize(dtype_));
  return ConstantVector(b_, dtype_, bits);
}

llvm::Value* Fold::Step(llvm::Value* total, const Values& term, llvm::Value* mask) const {
  llvm::Value* result = term.size() == 2 ? EmitMultiplyAdd(b_, term[0], term[1], total)
                                         : EmitElementwise(b_, Combiner(reduction_), dtype_, dtype_,
                                                           {term[0], total});
  return mask == nullptr ? result : b_.CreateSelect(mask, result, total);
}

llvm::Value* Fold::AcrossVectors(Values vectors) const {
  for (int half = vectors.size() / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) vectors[i] = Step(vectors[i], {vectors[i + half]});
  }
  return vectors[0];
}

llvm::Value* Fold::AcrossPairs(llvm::Value* first, llvm::Value* second) const {
  const auto every_other = [&](int from) {
    llvm::SmallVector<int, 16> picks;
    for (int lane = 0; lane < b_.lanes(); ++lane) picks.push_back(from + 2 * lane);
    return b_.CreateShuffleVector(first, second, picks);
  };
  llvm::Value* even = every_other(0);
  return Step(even, {every_other(1)});
}

// A butterfly: at each level, both lanes of a pair compute the pair's result.
llvm::Value* Fold::AcrossLanes(llvm::Value* vector) const {
  for (int distance = b_.lanes() / 2; distance > 0; distance /= 2) {
    llvm::SmallVector<int, 16> partners;
    for (int lane = 0; lane < b_.lanes(); ++lane) partners.push_back(lane ^ distance);
    vector = Step(vector, {b_.CreateShuffleVector(vector, partners)});
  }
  // A sum commutes exactly, but a maximum of 0 and -0 may be either, and all lanes must agree.
  const bool lanes_agree = !IsFloat(dtype_) || reduction_ <= Op::kReduceProd;
  return lanes_agree ? vector
                     : b_.CreateShuffleVector(vector, llvm::SmallVector<int, 16>(b_.lanes(), 0));
}

}  // namespace kiln::cpu
