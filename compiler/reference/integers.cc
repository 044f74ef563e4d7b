// Integer arithmetic, done in 128 bits and wrapped, and conversions.

#include "absl/log/log.h"
#include "compiler/reference/element.h"

namespace kiln::reference {
namespace {

using Wide = __int128;

Wide Widen(DType dtype, int64_t x) {
  return dtype == DType::kUint64 ? Wide{static_cast<uint64_t>(x)} : x;
}

int64_t Wrap(DType dtype, Wide x) {
  if (dtype == DType::kBool) return x != 0;
  const int unused = 64 - 8 * ByteSize(dtype);
  const uint64_t top = static_cast<uint64_t>(x) << unused;
  return IsSigned(dtype) ? static_cast<int64_t>(top) >> unused
                         : static_cast<int64_t>(top >> unused);
}

Wide Power(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  for (uint64_t square = base, rest = exponent; rest != 0; rest /= 2, square *= square) {
    if (rest % 2 == 1) result *= square;
  }
  return result;
}

Wide FloorQuotient(Wide x, Wide y) { return x / y - (x % y != 0 && (x < 0) != (y < 0)); }

Wide Compute(Op op, Wide x, Wide y) {
  // clang-format off
  switch (op) {
    case Op::kNeg: return -x;
    case Op::kAbs: return x < 0 ? -x : x;
    case Op::kSign: return (x > 0) - (x < 0);
    case Op::kAdd: return x + y;
    case Op::kSub: return x - y;
    case Op::kMul: return static_cast<uint64_t>(x) * static_cast<uint64_t>(y);
    case Op::kDiv: return y == 0 ? 0 : x / y;
    case Op::kFloorDiv: return y == 0 ? 0 : FloorQuotient(x, y);
    case Op::kMod: return y == 0 ? 0 : x % y;
    case Op::kFloorMod: return y == 0 ? 0 : x - FloorQuotient(x, y) * y;
    case Op::kPow: return Power(x, y);
    case Op::kMaximum: case Op::kLogicalOr: return std::max(x, y);
    case Op::kMinimum: case Op::kLogicalAnd: return std::min(x, y);
    case Op::kLogicalNot: return x == 0;
    case Op::kBitwiseAnd: return x & y;
    case Op::kBitwiseOr: return x | y;
    case Op::kBitwiseXor: return x ^ y;
    case Op::kLeftShift: return y < 0 || y > 63 ? 0 : static_cast<uint64_t>(x) << y;
    case Op::kRightShift: return x >> (y < 0 || y > 63 ? 64 : y);
    case Op::kEqual: return x == y;
    case Op::kNotEqual: return x != y;
    case Op::kLess: return x < y;
    case Op::kLessEqual: return x <= y;
    case Op::kGreater: return x > y;
    case Op::kGreaterEqual: return x >= y;
    default: LOG(FATAL) << "op " << static_cast<int>(op) << " does not take integers";
  }
  // clang-format on
}

int64_t Saturate(DType dtype, double x) {
  if (dtype == DType::kBool) return x != 0;
  if (std::isnan(x)) return 0;
  const Wide end = Wide{1} << (8 * ByteSize(dtype) - IsSigned(dtype));
  const auto whole = static_cast<Wide>(std::clamp(x, -0x1p64, 0x1p64));
  return std::clamp(whole, IsSigned(dtype) ? -end : 0, end - 1);
}

// Bits that a double cannot hold become one sticky bit, so that a narrower type rounds only once.
double ToReal(DType to, Wide x) {
  constexpr Wide kLow = 0x7ff;
  if (x == static_cast<int32_t>(x)) return static_cast<int32_t>(x);
  const bool fits = to == DType::kFloat64 || (x < Wide{1} << 53 && -x < Wide{1} << 53);
  return fits || (x & kLow) == 0 ? x : (x & ~kLow) | (kLow + 1);
}

Element IntegerToReal(DType from, DType to, Element x) {
  const double bound = from == DType::kBool && !x.exact() ? 1 : x.bound;
  return Real(Format::Of(to).Round(ToReal(to, Widen(from, x.integer))), bound);
}

Element RealToInteger(DType to, Element x) {
  const int64_t value = Saturate(to, x.real);
  if (x.exact() || x.undecided()) return Integer(value, x.exact());
  if (to == DType::kBool) return Integer(value, !x.may_be_zero());
  return Integer(value, Saturate(to, x.lowest()) == Saturate(to, x.highest()));
}

}  // namespace

Element ComputeInteger(Op op, DType dtype, Element x, Element y) {
  const int64_t value = Wrap(dtype, Compute(op, Widen(dtype, x.integer), Widen(dtype, y.integer)));
  if (dtype != DType::kBool || x.exact() == y.exact())
    return Integer(value, x.exact() && y.exact());
  // True or anything is true.
  (x.exact() ? y : x).integer ^= 1;
  return Integer(value, value == Compute(op, x.integer, y.integer));
}

Element Convert(DType from, DType to, Element x) {
  if (!IsFloat(from)) {
    if (IsFloat(to)) return IntegerToReal(from, to, x);
    return Integer(Wrap(to, Widen(from, x.integer)), x.exact());
  }
  if (!IsFloat(to)) return RealToInteger(to, x);
  if (IsHalf(to) || x.exact() || x.undecided()) return Rounded(Format::Of(to), x);
  return Settle(Format::Of(to), x.real, {x.lowest(), x.highest()});
}

}  // namespace kiln::reference
