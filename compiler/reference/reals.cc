// Interval arithmetic. An op that is monotonic in each operand takes its extremes at the corners.

#include <array>

#include "absl/log/log.h"
#include "compiler/reference/element.h"

namespace kiln::reference {
namespace {

// The contract's 4, and the half that separates the true result from the rounded one.
constexpr double kFunctionUlps = 4.5;

using Unary = double (*)(double);
using Binary = double (*)(double, double);

Element Undecided(const Format& format, double exact) {
  return Real(format.Round(exact), kUndecided);
}

template <Binary kFunction>
std::array<double, 4> Corners(Element x, Element y) {
  return {kFunction(x.lowest(), y.lowest()), kFunction(x.lowest(), y.highest()),
          kFunction(x.highest(), y.lowest()), kFunction(x.highest(), y.highest())};
}

// Like Settle, for a function that may miss each result by `ulps`.
Element SettleWithin(const Format& format, double ulps, double exact,
                     absl::Span<const double> extremes) {
  // The C library's own error counts where double is not wider than the format.
  if (format.epsilon == DBL_EPSILON) ulps += 4;
  Element result = Real(format.Round(exact));
  for (const double extreme : extremes) {
    const double slack = std::isfinite(extreme) ? ulps * format.Ulp(extreme) : 0;
    result.bound =
        std::max(result.bound, Settle(format, exact, {extreme - slack, extreme + slack}).bound);
  }
  return result;
}

// A zero, an infinity or a NaN that comes from such an operand is not approximate.
bool IsSpecial(double x) { return x == 0 || !std::isfinite(x); }

template <Unary kFunction>
Element CorrectlyRounded(const Arithmetic& arithmetic, Element x, Element) {
  const double exact = kFunction(x.real);
  if (x.exact()) return Real(arithmetic.format.Round(exact));
  if (x.undecided()) return Undecided(arithmetic.format, exact);
  return Settle(arithmetic.format, exact, {kFunction(x.lowest()), kFunction(x.highest())});
}

template <Unary kFunction, bool kMonotonic = true>
Element Approximate(const Arithmetic& arithmetic, Element x, Element) {
  const Format& format = arithmetic.format;
  const double exact = kFunction(x.real);
  if (x.undecided()) return Undecided(format, exact);
  if (x.exact()) {
    if (IsSpecial(x.real) && IsSpecial(exact)) return Real(exact);
    return SettleWithin(format, kFunctionUlps, exact, {exact});
  }
  // The others have a slope of at most 1.
  if (!kMonotonic)
    return SettleWithin(format, kFunctionUlps, exact, {exact - x.bound, exact + x.bound});
  return SettleWithin(format, kFunctionUlps, exact,
                      {kFunction(x.lowest()), kFunction(x.highest())});
}

template <Binary kFunction>
Element CorrectlyRounded(const Arithmetic& arithmetic, Element x, Element y) {
  const double exact = kFunction(x.real, y.real);
  if ((x.exact() && y.exact()) || x.surely_nan() || y.surely_nan()) {
    return Real(arithmetic.format.Round(exact));
  }
  if (x.undecided() || y.undecided()) return Undecided(arithmetic.format, exact);
  return Settle(arithmetic.format, exact, Corners<kFunction>(x, y));
}

double Plus(double x, double y) { return x + y; }
double Minus(double x, double y) { return x - y; }
double Times(double x, double y) { return x * y; }
double Over(double x, double y) { return x / y; }
double Power(double x, double y) { return std::pow(x, y); }
double Remainder(double x, double y) { return std::fmod(x, y); }

double FloorRemainder(double x, double y) {
  const double rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(0.0, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

// Python's //, which agrees with its remainder.
double FloorQuotient(double x, double y) {
  if (y == 0) return x / y;
  const double rest = std::fmod(x, y);
  const double quotient = (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0));
  return quotient == 0 ? std::copysign(0.0, x / y) : std::nearbyint(quotient);
}

// A contracted product does not overflow by itself.
Element MindOverflow(const Arithmetic& arithmetic, Element result, Element x, Element y) {
  const bool overflowed = std::isinf(result.real) && std::isfinite(x.real) && std::isfinite(y.real);
  if (arithmetic.contractible && overflowed) result.bound = kUndecided;
  return result;
}

Element Multiply(const Arithmetic& arithmetic, Element x, Element y) {
  Element product = CorrectlyRounded<Times>(arithmetic, x, y);
  if (!arithmetic.contractible) return product;
  if (!std::isfinite(product.real)) return MindOverflow(arithmetic, product, x, y);
  if (arithmetic.format.epsilon != DBL_EPSILON) {
    product.Admit(x.real * y.real);
    // An addend too small to show in a double can still break a tie the other way.
    product.bound *= 1 + 0x1p-20;
  } else if (!product.exact() || std::fma(x.real, y.real, -product.real) != 0 ||
             (std::abs(product.real) < DBL_MIN && x.real != 0 && y.real != 0)) {
    product.bound += arithmetic.format.Ulp(std::abs(product.real) + product.bound);
  }
  return product;
}

bool CrossesPole(Element divisor) { return !divisor.exact() && divisor.may_be_zero(); }

Element Divide(const Arithmetic& arithmetic, Element x, Element y) {
  if (CrossesPole(y) && !x.surely_nan()) return Undecided(arithmetic.format, x.real / y.real);
  return CorrectlyRounded<Over>(arithmetic, x, y);
}

Element FloorDivide(const Arithmetic& arithmetic, Element x, Element y) {
  const Format& format = arithmetic.format;
  const double exact = FloorQuotient(x.real, y.real);
  if (CrossesPole(y) || x.undecided() || y.undecided()) return Undecided(format, exact);
  // Where whole numbers are only a few ULP apart, the roundings on the way can reach the next one.
  const bool is_large = (std::abs(exact) + 1) * format.epsilon > 0.125;
  if (is_large) return SettleWithin(format, 8, exact, Corners<FloorQuotient>(x, y));
  return CorrectlyRounded<FloorQuotient>(arithmetic, x, y);
}

template <Binary kRemainder>
double WholeTimes(double x, double y) {
  return std::nearbyint((x - kRemainder(x, y)) / y);
}

// A remainder is monotonic between two of its jumps.
template <Binary kRemainder>
Element Modulo(const Arithmetic& arithmetic, Element x, Element y) {
  if (!x.exact() || !y.exact()) {
    const std::array<double, 4> times = Corners<WholeTimes<kRemainder>>(x, y);
    if (CrossesPole(y) || std::ranges::count(times, times[0]) != 4 || std::abs(times[0]) > 0x1p50) {
      return Undecided(arithmetic.format, kRemainder(x.real, y.real));
    }
  }
  return CorrectlyRounded<kRemainder>(arithmetic, x, y);
}

Element Raise(const Arithmetic& arithmetic, Element x, Element y) {
  const Format& format = arithmetic.format;
  const double exact = Power(x.real, y.real);
  if (x.exact() && y.exact()) {
    if (IsSpecial(exact) && (IsSpecial(x.real) || IsSpecial(y.real))) return Real(exact);
    return MindOverflow(arithmetic, SettleWithin(format, kFunctionUlps, exact, {exact}), x, y);
  }
  // A NaN operand gives 1 if the base is 1 or the exponent is 0.
  const bool erratic = std::isnan(x.real) || std::isnan(y.real) ||
                       (y.exact() ? CrossesPole(x) && y.real < 0 : x.lowest() <= 0);
  if (x.undecided() || y.undecided() || erratic) return Undecided(format, exact);
  const auto [a, b, c, d] = Corners<Power>(x, y);
  const double middle = CrossesPole(x) ? Power(0, y.real) : exact;
  return MindOverflow(arithmetic, SettleWithin(format, kFunctionUlps, exact, {a, b, c, d, middle}),
                      x, y);
}

double Larger(double x, double y) {
  if (x == y) return std::signbit(x) ? y : x;
  return x > y || std::isnan(x) ? x : y;
}

Element Negate(const Arithmetic&, Element x, Element) { return Real(-x.real, x.bound); }
Element Magnitude(const Arithmetic&, Element x, Element) { return Real(std::abs(x.real), x.bound); }

Element Maximum(const Arithmetic&, Element x, Element y) {
  Element result = Real(Larger(x.real, y.real));
  if (x.surely_nan() || y.surely_nan()) return result;
  if (x.undecided() || y.undecided()) return Real(result.real, kUndecided);
  result.Admit(Larger(x.lowest(), y.lowest()));
  result.Admit(Larger(x.highest(), y.highest()));
  // The contract leaves open which of two zeros is the larger.
  if (x.real == y.real) {
    result.Admit(x.real);
    result.Admit(y.real);
  }
  return result;
}

Element Minimum(const Arithmetic& arithmetic, Element x, Element y) {
  const Element negated = Maximum(arithmetic, Real(-x.real, x.bound), Real(-y.real, y.bound));
  return Real(-negated.real, negated.bound);
}

double Sign(double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x); }
double Rsqrt(double x) { return 1 / std::sqrt(x); }
double Sigmoid(double x) {
  const double e = std::exp(-std::abs(x));
  return (x < 0 ? e : 1) / (1 + e);
}

bool Holds(Op op, double x, double y) {
  if (op == Op::kEqual || op == Op::kNotEqual) return (x == y) == (op == Op::kEqual);
  if (op == Op::kLess || op == Op::kLessEqual) return op == Op::kLess ? x < y : x <= y;
  return op == Op::kGreater ? x > y : x >= y;
}

}  // namespace

const Format& Format::Of(DType dtype) {
  static constexpr Format kFloat16 = {0x1p-10, 0x1p-14, 65504, 1e-5};
  static constexpr Format kBfloat16 = {0x1p-7, FLT_MIN, 0x1.fep127, 1e-5};
  static constexpr Format kFloat32 = {FLT_EPSILON, FLT_MIN, FLT_MAX, 1e-5};
  static constexpr Format kFloat64 = {DBL_EPSILON, DBL_MIN, DBL_MAX, 1e-11};
  if (IsHalf(dtype)) return dtype == DType::kFloat16 ? kFloat16 : kBfloat16;
  return dtype == DType::kFloat64 ? kFloat64 : kFloat32;
}

// The extremes also count as they are: a simplified graph may skip this op, and with it the
// rounding of a product that comes before.
Element Settle(const Format& format, double exact, absl::Span<const double> extremes) {
  Element result = Real(format.Round(exact));
  for (const double extreme : extremes) {
    result.Admit(format.Round(extreme));
    if (std::isfinite(result.real)) result.Admit(extreme);
  }
  return result;
}

Element Rounded(const Format& format, Element x) {
  if (x.exact() || x.undecided()) return Real(format.Round(x.real), x.bound);
  Element result = Real(format.Round(x.real));
  result.Admit(format.Round(x.lowest()));
  result.Admit(format.Round(x.highest()));
  return result;
}

Element MaybeRounded(const Format& format, Element x) {
  Element result = x;
  result.Admit(format.Round(x.lowest()));
  result.Admit(format.Round(x.highest()));
  return result;
}

Element CompareReals(Op op, Element x, Element y) {
  const bool holds = Holds(op, x.real, y.real);
  if ((x.exact() && y.exact()) || x.surely_nan() || y.surely_nan()) return Integer(holds);
  if (x.undecided() || y.undecided()) return Integer(holds, false);
  if (op == Op::kEqual || op == Op::kNotEqual) {
    return Integer(holds, x.highest() < y.lowest() || y.highest() < x.lowest());
  }
  return Integer(holds, Holds(op, x.lowest(), y.highest()) == Holds(op, x.highest(), y.lowest()));
}

RealFunction RealFunctionOf(Op op) {
  // clang-format off
  switch (op) {
    case Op::kNeg: return Negate;
    case Op::kAbs: return Magnitude;
    case Op::kSign: return CorrectlyRounded<Sign>;
    case Op::kFloor: return CorrectlyRounded<floor>;
    case Op::kCeil: return CorrectlyRounded<ceil>;
    case Op::kRound: return CorrectlyRounded<nearbyint>;
    case Op::kTrunc: return CorrectlyRounded<trunc>;
    case Op::kSqrt: return CorrectlyRounded<sqrt>;
    case Op::kRsqrt: return Approximate<Rsqrt>;
    case Op::kExp: return Approximate<exp>;
    case Op::kExpm1: return Approximate<expm1>;
    case Op::kLog: return Approximate<log>;
    case Op::kLog1p: return Approximate<log1p>;
    case Op::kTanh: return Approximate<tanh>;
    case Op::kSigmoid: return Approximate<Sigmoid>;
    case Op::kErf: return Approximate<erf>;
    case Op::kErfc: return Approximate<erfc>;
    case Op::kSin: return Approximate<sin, false>;
    case Op::kCos: return Approximate<cos, false>;
    case Op::kAtan: return Approximate<atan>;
    case Op::kAdd: return CorrectlyRounded<Plus>;
    case Op::kSub: return CorrectlyRounded<Minus>;
    case Op::kMul: return Multiply;
    case Op::kDiv: return Divide;
    case Op::kFloorDiv: return FloorDivide;
    case Op::kMod: return Modulo<Remainder>;
    case Op::kFloorMod: return Modulo<FloorRemainder>;
    case Op::kPow: return Raise;
    case Op::kMaximum: return Maximum;
    case Op::kMinimum: return Minimum;
    default: LOG(FATAL) << "op " << static_cast<int>(op) << " does not take floats";
  }
  // clang-format on
}

}  // namespace kiln::reference
