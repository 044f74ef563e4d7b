#include "tests/ascend_sim/core/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "tests/ascend_sim/core/failure.h"

namespace kiln::ascend_sim {
namespace {

using enum Operation;

template <typename Lane, typename Function>
void Map(Lane* a, const Lane* b, int64_t count, Function function) {
  for (int64_t i = 0; i < count; ++i) a[i] = function(a[i], b[i]);
}

// The C library's exp and log would not vectorise. These work in double, and so round correctly in
// all but the rarest cases.
float Exp(float x) {
  // Adding it rounds to an integer, which then sits in the low bits with the exponent's bias.
  constexpr double kShifter = 0x1.8p52 + 1023;
  const double clamped = x < -110 ? -110 : x > 90 ? 90 : x;
  const double shifted = std::fma(clamped, std::numbers::log2e, kShifter);
  const double rest = std::fma(kShifter - shifted, std::numbers::ln2, clamped);
  double series = 1;
#pragma unroll
  for (int n = 9; n > 0; --n) series = std::fma(series, rest * (1.0 / n), 1);
  return series * std::bit_cast<double>(std::bit_cast<uint64_t>(shifted) << 52);
}

float Log(float x) {
  // x is 2^exponent times a mantissa within a factor of sqrt(2) of 1.
  const auto bits = std::bit_cast<uint64_t>(double{x});
  const int32_t exponent =
      static_cast<int32_t>((bits - std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2)) >> 32) >> 20;
  const auto mantissa = std::bit_cast<double>(bits - (static_cast<uint64_t>(exponent) << 52));
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
#pragma unroll
  for (int n = 13; n > 0; n -= 2) series = std::fma(series, ratio * ratio, 2.0 / n);
  const float finite = std::fma(exponent, std::numbers::ln2, series * ratio);
  return x == 0 ? -INFINITY : x < 0 ? NAN : x < INFINITY ? finite : x;
}

int64_t Power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  uint64_t square = base;
  for (int64_t rest = std::abs(exponent); rest > 0; rest >>= 1, square *= square) {
    if (rest & 1) result *= square;
  }
  return result;
}

template <typename Lane>
void ApplyBitwise(Operation operation, Lane* a, const Lane* b, int64_t count) {
  switch (operation) {
    case kAnd:
      return Map(a, b, count, [](Lane x, Lane y) { return x & y; });
    case kOr:
      return Map(a, b, count, [](Lane x, Lane y) { return x | y; });
    case kXor:
      return Map(a, b, count, [](Lane x, Lane y) { return x ^ y; });
    case kNot:
      return Map(a, b, count, [](Lane x, Lane) { return ~x; });
    default:
      Trap("the operation is not defined on this type");
  }
}

}  // namespace

void Apply(Operation operation, float* a, const float* b, int64_t count) {
  const auto map = [=](auto function) { Map(a, b, count, function); };
  switch (operation) {
    case kAdd:
      return map([](float x, float y) { return x + y; });
    case kSubtract:
      return map([](float x, float y) { return x - y; });
    case kMultiply:
      return map([](float x, float y) { return x * y; });
    case kDivide:
      return map([](float x, float y) { return x / y; });
    // A NaN on either side wins, as in the library's scalar forms of these three.
    case kMax:
      return map([](float x, float y) { return x > y || x != x ? x : y; });
    case kMin:
      return map([](float x, float y) { return x > y || y != y ? y : x; });
    case kRelu:
      return map([](float x, float) { return x <= 0 ? 0 : x; });
    case kAbs:
      return map([](float x, float) { return std::abs(x); });
    case kReciprocal:
      return map([](float x, float) { return 1 / x; });
    case kSqrt:
      return map([](float x, float) { return std::sqrt(x); });
    case kRsqrt:
      return map([](float x, float) { return 1 / std::sqrt(x); });
    case kExp:
      return map([](float x, float) { return Exp(x); });
    case kLog:
      return map([](float x, float) { return Log(x); });
    default:
      Trap("the operation is not defined on floating-point types");
  }
}

void Apply(Operation operation, int64_t* a, const int64_t* b, int64_t count) {
  const auto map = [=](auto function) { Map(a, b, count, function); };
  switch (operation) {
    case kAdd:
      return map([](uint64_t x, uint64_t y) { return x + y; });
    case kSubtract:
      return map([](uint64_t x, uint64_t y) { return x - y; });
    case kMultiply:
      return map([](uint64_t x, uint64_t y) { return x * y; });
    case kMax:
      return map([](int64_t x, int64_t y) { return std::max(x, y); });
    case kMin:
      return map([](int64_t x, int64_t y) { return std::min(x, y); });
    case kRelu:
      return map([](int64_t x, int64_t) { return std::max<int64_t>(x, 0); });
    case kPower:
      return map(Power);
    case kShiftLeft:
      return map([](uint64_t x, uint64_t y) { return y < 64 ? x << y : 0; });
    case kShiftRight:
      return map([](int64_t x, uint64_t y) { return x >> (y < 64 ? y : 63); });
    default:
      return ApplyBitwise(operation, a, b, count);
  }
}

void Apply(Operation operation, uint8_t* a, const uint8_t* b, int64_t count) {
  ApplyBitwise(operation, a, b, count);
}

}  // namespace kiln::ascend_sim
