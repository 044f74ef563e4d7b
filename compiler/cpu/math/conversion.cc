#include "compiler/cpu/math/conversion.h"

#include <cmath>
#include <cstdint>

namespace kiln::cpu {
namespace {

bool ConvertsFloat16(Vec x) { return x.target() != Target::kX86_64; }

// Between the exponent biases of float32 and float16, in float32's bits.
constexpr uint32_t kBiasDifference = (127 - 15) << 23;

Vec WidenFloat16(Vec x) {
  if (ConvertsFloat16(x)) return Convert(x, DType::kFloat32);
  const Vec bits = Convert(Bits(x), DType::kInt32);
  const Vec magnitude = bits & 0x7fff;
  const Vec rebiased = (magnitude << 13) + kBiasDifference;
  const Vec normal = Select(magnitude >= 0x7c00, rebiased + kBiasDifference, rebiased);
  const Vec subnormal = Reinterpret(Convert(magnitude, DType::kFloat32) * 0x1p-24, DType::kInt32);
  const Vec positive = Select(magnitude < 0x400, subnormal, normal);
  return Reinterpret(positive | (bits ^ magnitude) << 16, DType::kFloat32);
}

Vec WidenBfloat16(Vec x) {
  return Reinterpret(Convert(Bits(x), DType::kUint32) << 16, DType::kFloat32);
}

// bits / 2^shift, rounded to the nearest and ties to even.
Vec ShiftAndRound(Vec bits, int shift) {
  const Vec odd = (bits >> shift) & 1;
  return (bits + ((1 << (shift - 1)) - 1) + odd) >> shift;
}

Vec NarrowToFloat16(Vec x) {
  if (ConvertsFloat16(x)) return Convert(x, DType::kFloat16);
  const Vec a = Minimum(Abs(x), 0x1p16);
  const Vec normal = ShiftAndRound(Bits(a) - kBiasDifference, 13);
  // The last place of 1/2 is the smallest subnormal float16, so the addition does the rounding.
  const Vec subnormal = Bits(a + 0.5) & 0x7ff;
  const Vec number = Select(a < 0x1p-14, subnormal, normal);
  const Vec sign = (Bits(x) >> 16) & 0x8000;
  return Reinterpret(Convert(Select(IsNan(x), 0x7e00, number) | sign, DType::kUint16),
                     DType::kFloat16);
}

Vec NarrowToBfloat16(Vec x) {
  const Vec rounded = ShiftAndRound(Bits(x), 16);
  return Reinterpret(Convert(Select(IsNan(x), 0x7fc0, rounded), DType::kUint16), DType::kBfloat16);
}

// Rounding to odd: of the two neighbours of an inexact value, the one whose last bit is set. A
// second rounding, to at least two bits fewer, then gives what one rounding would have.

Vec OddFloat32(Vec x) {
  const Vec nearest = Convert(x, DType::kFloat32);
  const Vec wanted = Abs(x);
  const Vec got = Abs(Convert(nearest, DType::kFloat64));
  const Vec bits = Bits(nearest);
  const Vec odd = bits | 1;
  const Vec odd_below = (bits - 1) | 1;
  const Vec unless_above = Select(got < wanted, odd, bits);
  return Reinterpret(Select(got > wanted, odd_below, unless_above), DType::kFloat32);
}

Vec OddFloat64(Vec integer) {
  if (ByteSize(integer.dtype()) < 8) return Convert(integer, DType::kFloat64);
  constexpr int kDropped = 0x7ff;
  const Vec sticky = (integer & kDropped) + kDropped;
  const Vec odd = (integer | sticky) & ~kDropped;
  const Vec exact = Bits(Abs(integer)) < (uint64_t{1} << 53);
  return Convert(Select(exact, integer, odd), DType::kFloat64);
}

Vec ToHalf(Vec x, DType dtype) {
  // An integer that float32 cannot hold overflows float16 either way.
  if (dtype == DType::kBfloat16 && IsInteger(x.dtype()) && ByteSize(x.dtype()) >= 4)
    x = OddFloat64(x);
  x = x.dtype() == DType::kFloat64 ? OddFloat32(x) : Cast(x, DType::kFloat32);
  return dtype == DType::kFloat16 ? NarrowToFloat16(x) : NarrowToBfloat16(x);
}

Vec FloatToInteger(Vec x, DType dtype) {
  const int value_bits = 8 * ByteSize(dtype) - (IsSigned(dtype) ? 1 : 0);
  const double end = std::ldexp(1.0, value_bits);
  const Vec number = Maximum(Select(IsNan(x), 0, x), IsSigned(dtype) ? -end : 0);
  if (ByteSize(dtype) < 4) return Convert(Convert(Minimum(number, end - 1), DType::kInt32), dtype);
  const Vec in_range = Convert(number, dtype);
  return Select(x >= end, ~uint64_t{0} >> (64 - value_bits), in_range);
}

}  // namespace

Vec Cast(Vec x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.dtype() == DType::kFloat16) return Cast(WidenFloat16(x), dtype);
  if (x.dtype() == DType::kBfloat16) return Cast(WidenBfloat16(x), dtype);
  if (dtype == DType::kBool) return x != 0;
  if (IsHalf(dtype)) return ToHalf(x, dtype);
  if (IsFloat(x.dtype()) && IsInteger(dtype)) return FloatToInteger(x, dtype);
  if (IsFloat(dtype) && ByteSize(x.dtype()) < 4) x = Convert(x, DType::kInt32);
  return Convert(x, dtype);
}

Vec MakeComplex(Vec real, Vec imaginary) {
  const Vec low = Convert(Bits(real), DType::kUint64);
  return Reinterpret(low | Convert(Bits(imaginary), DType::kUint64) << 32, DType::kComplex64);
}

Vec RealPart(Vec x) { return Reinterpret(Convert(Bits(x), DType::kUint32), DType::kFloat32); }
Vec ImaginaryPart(Vec x) { return RealPart(Bits(x) >> 32); }

}  // namespace kiln::cpu
