// Routines that convert between types.

#include <algorithm>
#include <cmath>

#include "tests/ascend_sim/core/failure.h"
#include "tests/ascend_sim/core/lanes.h"
#include "tests/ascend_sim/core/routine.h"

namespace kiln::ascend_sim {
namespace {

enum Rounding { kNearestEven, kNearestAway, kDown, kUp, kTowardZero, kToOdd };

// The bit of the control register under which conversions between integers wrap.
constexpr uint64_t kWrapIntegers = uint64_t{1} << 59;

void RoundToIntegers(float* values, int64_t count, uint64_t rounding) {
  const auto map = [=](auto round) { std::transform(values, values + count, values, round); };
  switch (rounding) {
    case kNearestEven:
      return map([](float x) { return std::nearbyint(x); });
    case kNearestAway:
      return map([](float x) { return std::round(x); });
    case kDown:
      return map([](float x) { return std::floor(x); });
    case kUp:
      return map([](float x) { return std::ceil(x); });
    case kTowardZero:
      return map([](float x) { return std::trunc(x); });
    default:
      Trap("the cast has no rounding mode ", rounding);
  }
}

// A value of the floating-point `type` that is next to `exact`.
float Round(long double exact, Type type, uint64_t rounding) {
  const uint64_t bits = Encode(type, static_cast<float>(exact));
  const double nearest = Decode(type, bits);
  if (nearest == exact || std::isnan(nearest)) return nearest;
  const uint64_t inner_bits = bits - (std::abs(nearest) > std::abs(exact));
  const double inner = Decode(type, inner_bits), outer = Decode(type, inner_bits + 1);
  switch (rounding) {
    case kNearestAway:
      return exact - inner == outer - exact ? outer : nearest;
    case kDown:
      return std::min(inner, outer);
    case kUp:
      return std::max(inner, outer);
    case kTowardZero:
      return inner;
    case kToOdd:
      return inner_bits % 2 ? inner : outer;
    default:
      Trap("the cast has no rounding mode ", rounding);
  }
}

struct Range {
  explicit Range(Type type)
      : high(INT64_MAX >> std::max(0, 63 - Bits(type) + IsSigned(type))),
        low(IsSigned(type) ? -high - 1 : 0) {}
  int64_t high, low;
};

template <typename Lane>
void ToReal(Core& core, const Operand& from, const Operand& to, uint64_t rounding) {
  const int64_t count = from.count();
  const Lane* in = Read<Lane>(core, from, 0);
  float* out = Lanes<float>(1, count);
  if (rounding == kNearestEven || Bits(from.type) < Bits(to.type)) {
    std::copy_n(in, count, out);
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = Round(in[i], to.type, rounding);
  }
  Write(core, to, out);
}

// Saturates, and makes 0 of a NaN.
void RealToInteger(Core& core, const Operand& from, const Operand& to, uint64_t rounding) {
  const int64_t count = from.count();
  float* in = Read<float>(core, from, 0);
  RoundToIntegers(in, count, rounding);
  int64_t* out = Lanes<int64_t>(0, count);
  const Range range(to.type);
  if (Bits(to.type) < 64) {
    const double low = range.low, high = std::min<int64_t>(range.high, INT32_MAX);
    for (int64_t i = 0; i < count; ++i) {
      out[i] = static_cast<int32_t>(std::clamp<double>(std::isnan(in[i]) ? 0 : in[i], low, high));
    }
  } else {
    for (int64_t i = 0; i < count; ++i) {
      out[i] = std::abs(in[i]) < 0x1p63f ? static_cast<int64_t>(in[i])
               : in[i] > 0               ? range.high
               : in[i] < 0               ? range.low
                                         : 0;
    }
  }
  Write(core, to, out);
}

void BetweenIntegers(Core& core, const Operand& from, const Operand& to, bool wrap) {
  int64_t* values = Read<int64_t>(core, from, 0);
  const Range range(to.type);
  for (int64_t i = 0, count = wrap ? 0 : from.count(); i < count; ++i) {
    values[i] = std::clamp(values[i], range.low, range.high);
  }
  Write(core, to, values);
}

}  // namespace

void Cast(const Call& call) {
  Core& core = call.core;
  const Operand& from = call[0];
  const Operand to = call[1].Resized(from.sizes);
  const uint64_t rounding = call.operands.back().base;
  const bool scalar = from.count() > 0 && !(from.aligned() && to.aligned());
  core.Count(from.count(), scalar ? from.count() : 0);
  // Its scalar code traps on the first of these, and silently skips the others.
  if (scalar &&
      ((from.type == Type::kFloat && to.type == Type::kHalf) || to.type == Type::kBfloat ||
       (from.type == Type::kBfloat && to.type != Type::kFloat))) {
    Trap("the library cannot do this cast on operands that are not aligned");
  }

  if (from.type == to.type) {
    float* values = Read<float>(core, from, 0);
    RoundToIntegers(values, from.count(), rounding);
    return Write(core, to, values);
  }
  if (IsReal(to.type)) {
    return (IsReal(from.type) ? ToReal<float> : ToReal<int64_t>)(core, from, to, rounding);
  }
  if (IsReal(from.type)) return RealToInteger(core, from, to, rounding);
  BetweenIntegers(core, from, to, call.option || scalar || core.control & kWrapIntegers);
}

void CastMask(const Call& call) {
  const Operand& to = call[1];
  Operand from = call[0].Resized(to.sizes).As(Type::kBit);
  from.offset *= Bits(call[0].type);
  if (to.count() == 0) return;
  if (from.misalignment() != 0 || !(to.aligned() || (to.rows() == 1 && to.misalignment() == 0)))
    Trap("the operands are not aligned");
  call.core.Count(to.count(), 0);
  const uint8_t* mask = Read<uint8_t>(call.core, from, 0);
  const int64_t one = IsReal(to.type) ? Encode(to.type, 1) : 1;
  int64_t* values = Lanes<int64_t>(0, to.count());
  std::transform(mask, mask + to.count(), values, [=](uint8_t bit) { return bit ? one : 0; });
  Write(call.core, to.Raw(), values);
}

}  // namespace kiln::ascend_sim
