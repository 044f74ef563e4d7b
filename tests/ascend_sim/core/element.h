#ifndef KILN_TESTS_ASCEND_SIM_CORE_ELEMENT_H_
#define KILN_TESTS_ASCEND_SIM_CORE_ELEMENT_H_

#include <bit>
#include <cstdint>

namespace kiln::ascend_sim {

enum class Type : uint8_t {
  // Masks are packed, so that their offsets, sizes and strides count bits.
  kBit,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kHalf,
  kBfloat,
  kFloat,
  kDouble,
};

constexpr int Bits(Type type) {
  constexpr int kBits[] = {1, 8, 8, 16, 16, 32, 32, 64, 64, 16, 16, 32, 64};
  return kBits[static_cast<int>(type)];
}
constexpr bool IsReal(Type type) { return type >= Type::kHalf; }
constexpr bool IsSigned(Type type) { return IsReal(type) || static_cast<int>(type) % 2 == 1; }
constexpr Type Unsigned(int bits) {
  return bits == 1 ? Type::kBit : static_cast<Type>(2 * std::countr_zero(bits / 4u));
}

constexpr int64_t SignExtend(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

// What memory holds before it is written: a NaN in every floating-point type.
inline constexpr uint8_t kPoison = 0xff;

class Bfloat {
 public:
  explicit Bfloat(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    bits_ = value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

// The value of a floating-point type's bits.
inline double Decode(Type type, uint64_t bits) {
  if (type == Type::kDouble) return std::bit_cast<double>(bits);
  if (type == Type::kFloat) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const auto narrow = static_cast<uint16_t>(bits);
  return type == Type::kHalf ? static_cast<float>(std::bit_cast<_Float16>(narrow))
                             : static_cast<float>(std::bit_cast<Bfloat>(narrow));
}

// The bits of a floating-point type's nearest value. Half types are reached through float.
inline uint64_t Encode(Type type, double value) {
  if (type == Type::kDouble) return std::bit_cast<uint64_t>(value);
  const auto single = static_cast<float>(value);
  if (type == Type::kFloat) return std::bit_cast<uint32_t>(single);
  return type == Type::kHalf ? std::bit_cast<uint16_t>(static_cast<_Float16>(single))
                             : std::bit_cast<uint16_t>(Bfloat(single));
}

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_CORE_ELEMENT_H_
