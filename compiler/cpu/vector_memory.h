#ifndef KILN_COMPILER_CPU_VECTOR_MEMORY_H_
#define KILN_COMPILER_CPU_VECTOR_MEMORY_H_

#include "compiler/cpu/control_flow.h"
#include "compiler/cpu/vector_builder.h"

namespace kiln::cpu {

inline constexpr int kCacheLineBytes = 64;

// Where a vector's elements are in memory. Lanes that `mask` turns off are never touched; a null
// mask leaves all on.
struct Lanes {
  DType dtype;
  llvm::Value* address;
  // In elements from `address`: an int64 stride between lanes, or a vector of offsets.
  llvm::Value* spacing;
  llvm::Value* mask = nullptr;
};

// The address `elements` further on.
llvm::Value* Advance(VectorBuilder& b, DType dtype, llvm::Value* address, llvm::Value* elements);

// 0, stride, 2 * stride, ... as int64.
llvm::Value* Ramp(VectorBuilder& b, llvm::Value* stride);
// Turns on the first `count` lanes; `count` is a positive int64.
llvm::Value* FirstLanes(VectorBuilder& b, llvm::Value* count);

// Up to these strides, a whole vector is moved by shuffling contiguous ones. A store has to leave
// the elements in between alone, which only AVX-512's masks do cheaply.
constexpr int MaxShuffledLoadStride(Target target) { return VectorLanes(target) / 2; }
constexpr int MaxShuffledStoreStride(Target target) { return target == Target::kAvx512 ? 4 : 1; }

llvm::Value* Load(VectorBuilder& b, const Lanes& from);
// With a stride of 0, this stores the first lane.
void Store(VectorBuilder& b, llvm::Value* vector, const Lanes& to);

// A streaming store bypasses the cache. It needs a whole, contiguous vector at an address that
// passes IsAlignedToStream, and a FenceStreams before another thread may read it.
bool CanStream(const VectorBuilder& b, DType dtype);
llvm::Value* IsAlignedToStream(VectorBuilder& b, DType dtype, llvm::Value* address);
// How many elements lie between `address` and the first start of a cache line from there on.
llvm::Value* ElementsToCacheLine(VectorBuilder& b, DType dtype, llvm::Value* address);
void Stream(VectorBuilder& b, llvm::Value* vector, const Lanes& to);
void FenceStreams(VectorBuilder& b);

void Prefetch(VectorBuilder& b, llvm::Value* address, bool into_nearest_cache);

// Transposes a square of as many vectors as there are lanes.
void TransposeSquare(VectorBuilder& b, Values& rows);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_VECTOR_MEMORY_H_
