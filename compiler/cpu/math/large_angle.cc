#include "compiler/cpu/math/large_angle.h"

#include <cstdint>
#include <numbers>

#include "compiler/cpu/vector_builder.h"
#include "llvm/IR/Module.h"

namespace kiln::cpu {
namespace {

// Payne and Hanek's method. Of the product of an angle and 2/pi only the two bits before the point
// and those soon after it matter, and they depend on a short window of 2/pi's bits.

constexpr int kTableBits = 1216;
// floor(2^kTableBits * 2/pi), from the lowest word up.
constexpr uint64_t kTwoOverPi[] = {
    0x56033046fc7b6bab, 0x6bfb5fb11f8d5d08, 0x3d0739f78a5292ea, 0x7527bac7ebe5f17b,
    0x4f463f669e5fea2d, 0x6d367ecf27cb09b7, 0xef2f118b5a0a6d1f, 0x1ff897ffde05980f,
    0x9c845f8bbdf9283b, 0x3991d639835339f4, 0xe99c7026b45f7e41, 0xe88235f52ebb4484,
    0xfe1deb1cb129a73e, 0x06492eea09d1921c, 0xb7246e3a424dd2e0, 0xfe5163abdebbc561,
    0xdb6295993c439041, 0xfc2757d1f534ddc0, 0xa2f9836e4e441529, 0x0000000000000000};
constexpr int kWindowBits = 192;

llvm::Constant* TwoOverPi(llvm::Module& module) {
  constexpr char kName[] = "two_over_pi";
  llvm::Constant* words =
      llvm::ConstantDataArray::get(module.getContext(), llvm::ArrayRef(kTwoOverPi));
  return module.getOrInsertGlobal(kName, words->getType(), [&] {
    return new llvm::GlobalVariable(module, words->getType(), /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, words, kName);
  });
}

// The two highest words of mantissa * window modulo 2^kWindowBits, where each lane's window starts
// at its own byte of the table. Vectors have no such multiplication, so this loops over the lanes.
VecTuple MultiplyByWindow(Vec mantissa, Vec first_byte) {
  VectorBuilder& builder = mantissa.builder();
  llvm::Type* wide = builder.getIntNTy(kWindowBits);
  llvm::Constant* table = TwoOverPi(*builder.GetInsertBlock()->getModule());
  const Vec zero = mantissa.Like(0);
  const auto step = [&](const VecTuple& state) -> VecTuple {
    llvm::Value* lane = builder.CreateExtractElement(state[2].value(), uint64_t{0});
    llvm::Value* address =
        builder.CreatePtrAdd(table, builder.CreateExtractElement(first_byte.value(), lane));
    llvm::Value* window = builder.CreateAlignedLoad(wide, address, llvm::Align(1));
    llvm::Value* factor =
        builder.CreateZExt(builder.CreateExtractElement(mantissa.value(), lane), wide);
    llvm::Value* product = builder.CreateMul(window, factor);
    const auto with_word = [&](Vec words, int shift) {
      llvm::Value* word =
          builder.CreateTrunc(builder.CreateLShr(product, shift), builder.getInt64Ty());
      return Vec(builder, builder.CreateInsertElement(words.value(), word, lane), words.dtype());
    };
    return {with_word(state[0], kWindowBits - 64), with_word(state[1], kWindowBits - 128),
            state[2] + 1};
  };
  return RepeatWhile({zero, zero, Convert(zero, DType::kInt32)}, step,
                     [&](const VecTuple& state) { return state[2] < builder.lanes(); });
}

}  // namespace

ReducedAngle ReduceLargeAngle(Vec angle) {
  const Vec bits = Bits(Select(angle >= kLargeAngle, angle, kLargeAngle));
  constexpr uint64_t kLeadingOne = uint64_t{1} << 52;
  const Vec mantissa = (bits & (kLeadingOne - 1)) | kLeadingOne;
  // The window starts at the bit that puts the product's point two bits below its top. It is read
  // from the next whole byte, and the mantissa is scaled to make up for that.
  const Vec first_bit = kTableBits - (kWindowBits - 2) + 1075 - (bits >> 52);
  const Vec scaled = mantissa << (-first_bit & 7);
  const VecTuple words = MultiplyByWindow(scaled, (first_bit + 7) >> 3);

  // Read as a signed number, the fraction is the distance from the nearest quadrant.
  const Vec carried = words[1] >> 62;
  const Vec high = Convert(Reinterpret(words[0] << 2 | carried, DType::kInt64), DType::kFloat64);
  const Vec low = Convert(Reinterpret(words[1] << 2 >> 1, DType::kInt64), DType::kFloat64);
  return {MulAdd(low, 0x1p-63, high) * (0x1p-65 * std::numbers::pi),
          (words[0] + (uint64_t{1} << 61)) >> 62};
}

}  // namespace kiln::cpu
