#include "compiler/cpu/vector_memory.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "llvm/IR/IntrinsicsX86.h"

namespace kiln::cpu {
namespace {

llvm::Type* StoredType(VectorBuilder& b, DType dtype) {
  return dtype == DType::kBool ? b.getInt8Ty() : b.ElementType(dtype);
}

// complex64 is held as an int64, but is aligned only as its parts are.
llvm::Align Alignment(DType dtype) {
  return llvm::Align(dtype == DType::kComplex64 ? 4 : ByteSize(dtype));
}

llvm::Value* Counting(VectorBuilder& b, llvm::Type* type) {
  llvm::SmallVector<llvm::Constant*, 16> values;
  for (int lane = 0; lane < b.lanes(); ++lane) {
    values.push_back(llvm::ConstantInt::getSigned(type, lane));
  }
  return llvm::ConstantVector::get(values);
}

llvm::Value* Addresses(VectorBuilder& b, const Lanes& lanes) {
  llvm::Value* offsets =
      lanes.spacing->getType()->isVectorTy() ? lanes.spacing : Ramp(b, lanes.spacing);
  return b.CreateGEP(StoredType(b, lanes.dtype), lanes.address, offsets);
}

// The stride of a whole vector, if it is from 2 to `limit`, or else 0.
int SmallStride(const Lanes& lanes, int limit) {
  const auto* stride = llvm::dyn_cast<llvm::ConstantInt>(lanes.spacing);
  if (lanes.mask != nullptr || stride == nullptr || stride->getType()->isVectorTy()) return 0;
  return stride->getSExtValue() >= 2 && stride->getSExtValue() <= limit ? stride->getSExtValue()
                                                                        : 0;
}

// The last piece ends at the last lane's element, so that nothing beyond it is read.
llvm::Value* LoadByShuffling(VectorBuilder& b, const Lanes& from, int stride) {
  const int lanes = b.lanes();
  llvm::Value* result = nullptr;
  for (int piece = 0; piece < stride; ++piece) {
    const int start = std::min(piece * lanes, (lanes - 1) * (stride - 1));
    llvm::Value* loaded = b.CreateAlignedLoad(
        b.VectorOf(StoredType(b, from.dtype)),
        Advance(b, from.dtype, from.address, b.getInt64(start)), Alignment(from.dtype));
    llvm::SmallVector<int, 16> picks;
    for (int lane = 0; lane < lanes; ++lane) {
      const int at = lane * stride - start;
      picks.push_back(at >= lanes ? llvm::PoisonMaskElem
                      : at >= 0   ? lanes + at
                                  : (piece == 1 ? lane * stride : lane));
    }
    result = piece == 0 ? loaded : b.CreateShuffleVector(result, loaded, picks);
  }
  return result;
}

void StoreByShuffling(VectorBuilder& b, llvm::Value* vector, const Lanes& to, int stride) {
  for (int start = 0; start < stride * b.lanes(); start += b.lanes()) {
    llvm::SmallVector<int, 16> picks;
    llvm::SmallVector<llvm::Constant*, 16> mask;
    for (int at = start; at < start + b.lanes(); ++at) {
      picks.push_back(at / stride);
      mask.push_back(b.getInt1(at % stride == 0));
    }
    b.CreateMaskedStore(b.CreateShuffleVector(vector, picks),
                        Advance(b, to.dtype, to.address, b.getInt64(start)), Alignment(to.dtype),
                        llvm::ConstantVector::get(mask));
  }
}

llvm::Value* LoadStored(VectorBuilder& b, const Lanes& from) {
  llvm::Type* element = StoredType(b, from.dtype);
  llvm::Type* vector = b.VectorOf(element);
  const llvm::Align alignment = Alignment(from.dtype);
  llvm::Value* zeros = llvm::Constant::getNullValue(vector);
  if (IsConstant(from.spacing, 0)) {
    return b.Splat(b.CreateAlignedLoad(element, from.address, alignment));
  }
  if (const int stride = SmallStride(from, MaxShuffledLoadStride(b.target()))) {
    return LoadByShuffling(b, from, stride);
  }
  if (!IsConstant(from.spacing, 1)) {
    return b.CreateMaskedGather(vector, Addresses(b, from), alignment, from.mask, zeros);
  }
  if (from.mask == nullptr) return b.CreateAlignedLoad(vector, from.address, alignment);
  return b.CreateMaskedLoad(vector, from.address, alignment, from.mask, zeros);
}

// A vector of 64-bit elements is stored as two registers.
int RegisterBytes(const VectorBuilder& b, DType dtype) {
  return b.lanes() * std::min(ByteSize(dtype), 4);
}

}  // namespace

llvm::Value* Advance(VectorBuilder& b, DType dtype, llvm::Value* address, llvm::Value* elements) {
  return IsConstant(elements, 0) ? address : b.CreateGEP(StoredType(b, dtype), address, elements);
}

llvm::Value* Ramp(VectorBuilder& b, llvm::Value* stride) {
  return b.CreateMul(Counting(b, b.getInt64Ty()), b.Splat(stride));
}

llvm::Value* FirstLanes(VectorBuilder& b, llvm::Value* count) {
  llvm::Value* on = b.CreateTrunc(Smaller(b, count, b.getInt64(b.lanes())), b.getInt32Ty());
  return b.CreateICmpSLT(Counting(b, b.getInt32Ty()), b.Splat(on));
}

llvm::Value* Load(VectorBuilder& b, const Lanes& from) {
  llvm::Value* stored = LoadStored(b, from);
  return from.dtype == DType::kBool ? b.CreateIsNotNull(stored) : stored;
}

void Store(VectorBuilder& b, llvm::Value* vector, const Lanes& to) {
  if (to.dtype == DType::kBool) vector = b.CreateZExt(vector, b.VectorOf(b.getInt8Ty()));
  const llvm::Align alignment = Alignment(to.dtype);
  // Left to itself, LLVM 22 turns a truncating store of one lane into a store of the wider type.
  const bool is_one_lane = to.mask == FirstLanes(b, b.getInt64(1));
  if (IsConstant(to.spacing, 0) || is_one_lane) {
    b.CreateAlignedStore(b.CreateExtractElement(vector, uint64_t{0}), to.address, alignment);
  } else if (const int stride = SmallStride(to, MaxShuffledStoreStride(b.target()))) {
    StoreByShuffling(b, vector, to, stride);
  } else if (!IsConstant(to.spacing, 1)) {
    b.CreateMaskedScatter(vector, Addresses(b, to), alignment, to.mask);
  } else if (to.mask != nullptr) {
    b.CreateMaskedStore(vector, to.address, alignment, to.mask);
  } else {
    b.CreateAlignedStore(vector, to.address, alignment);
  }
}

// Arm cores notice a stream of stores by themselves, and narrow vectors fill cache lines too
// slowly.
bool CanStream(const VectorBuilder& b, DType dtype) {
  return b.target() != Target::kAarch64 && RegisterBytes(b, dtype) >= 16 && dtype != DType::kBool;
}

llvm::Value* IsAlignedToStream(VectorBuilder& b, DType dtype, llvm::Value* address) {
  const int alignment = RegisterBytes(b, dtype);
  return b.CreateIsNull(b.CreateAnd(b.CreatePtrToInt(address, b.getInt64Ty()), alignment - 1));
}

llvm::Value* ElementsToCacheLine(VectorBuilder& b, DType dtype, llvm::Value* address) {
  llvm::Value* bytes =
      b.CreateAnd(b.CreateNeg(b.CreatePtrToInt(address, b.getInt64Ty())), kCacheLineBytes - 1);
  return b.CreateLShr(bytes, std::countr_zero<unsigned>(ByteSize(dtype)));
}

void Stream(VectorBuilder& b, llvm::Value* vector, const Lanes& to) {
  llvm::Metadata* one = llvm::ConstantAsMetadata::get(b.getInt32(1));
  b.CreateAlignedStore(vector, to.address, llvm::Align(RegisterBytes(b, to.dtype)))
      ->setMetadata(llvm::LLVMContext::MD_nontemporal, llvm::MDNode::get(b.getContext(), one));
}

void FenceStreams(VectorBuilder& b) { b.CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, {}); }

void Prefetch(VectorBuilder& b, llvm::Value* address, bool into_nearest_cache) {
  // For reading, with this much locality, as data.
  b.CreateIntrinsic(
      llvm::Intrinsic::prefetch, {address->getType()},
      {address, b.getInt32(0), b.getInt32(into_nearest_cache ? 3 : 2), b.getInt32(1)});
}

// Interleaving each row with the one half the square below it rotates the bits of (row, lane) by
// one, so log2(lanes) rounds exchange them. As a loop, they compile in a fraction of the time.
void TransposeSquare(VectorBuilder& b, Values& rows) {
  const int lanes = b.lanes();
  llvm::Value* rounds = b.getInt64(std::countr_zero<unsigned>(lanes));
  EmitLoop(b, b.getInt64(0), rounds, 1, rows, [&](llvm::Value*) {
    Values interleaved;
    for (int row = 0; row < lanes; ++row) {
      llvm::SmallVector<int, 16> picks;
      for (int lane = 0; lane < lanes; ++lane) {
        picks.push_back(row % 2 * lanes / 2 + lane / 2 + lane % 2 * lanes);
      }
      interleaved.push_back(b.CreateShuffleVector(rows[row / 2], rows[row / 2 + lanes / 2], picks));
    }
    rows = interleaved;
  });
}

}  // namespace kiln::cpu
