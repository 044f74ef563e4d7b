#ifndef KILN_COMPILER_REFERENCE_ELEMENT_H_
#define KILN_COMPILER_REFERENCE_ELEMENT_H_

// One element with its error bound, and the arithmetic on it.

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "compiler/ir/op.h"
#include "tensor/dtype.h"

namespace kiln::reference {

inline constexpr double kUndecided = std::numeric_limits<double>::infinity();
// As a bound on zero, it admits the other zero.
inline constexpr double kTiny = std::numeric_limits<double>::denorm_min();

inline bool Identical(double a, double b) {
  return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

// The reference's value, and how far from it a correct implementation's may be. An integer, a NaN
// or an infinity is either exact or undecided.
struct Element {
  union {
    double real;
    // A bool is 0 or 1, and a uint64 its bit pattern.
    int64_t integer;
  };
  double bound;

  bool exact() const { return bound == 0; }
  bool undecided() const { return bound == kUndecided; }
  bool surely_nan() const { return exact() && std::isnan(real); }
  double lowest() const { return exact() ? real : -(bound - real); }
  double highest() const { return exact() ? real : real + bound; }
  bool may_be_zero() const { return std::abs(real) <= bound; }

  // Widens the bound to admit `other`.
  void Admit(double other) {
    const double distance = std::abs(other - real);
    if (distance > 0) {
      bound = std::max(bound, distance);
    } else if (!Identical(other, real)) {
      bound = std::max(bound, distance == 0 ? kTiny : kUndecided);
    }
  }
};

inline Element Real(double value, double bound = 0) { return {{.real = value}, bound}; }
inline Element Integer(int64_t value, bool decided = true) {
  return {{.integer = value}, decided ? 0 : kUndecided};
}

// A floating-point type.
struct Format {
  static const Format& Of(DType dtype);
  // The one that arithmetic on `dtype` is done in.
  static const Format& OfArithmetic(DType dtype) {
    return Of(IsHalf(dtype) ? DType::kFloat32 : dtype);
  }

  double Ulp(double x) const {
    const double binade = std::bit_cast<double>(std::bit_cast<uint64_t>(x) & 0x7ff0000000000000);
    return std::max(binade, min_normal) * epsilon;
  }

  // To nearest, ties to even.
  double Round(double x) const {
    if (epsilon == FLT_EPSILON) return static_cast<float>(x);
    if (epsilon == DBL_EPSILON) return x;
    // Adding this much leaves no room for the bits below one ULP.
    const double shift = Ulp(std::min(std::abs(x), max)) / DBL_EPSILON;
    const double magnitude = std::abs(x) + shift - shift;
    return std::copysign(magnitude > max ? INFINITY : magnitude, x);
  }

  double epsilon;
  double min_normal;
  double max;
  // What a sum may lose, as a share of the sum of its terms' magnitudes.
  double sum_tolerance;
};

// How the float ops of one node round.
struct Arithmetic {
  const Format& format;
  // Whether a product may reach a sum without being rounded.
  bool contractible = false;
};

// reals.cc. An op of one operand ignores `y`.
using RealFunction = Element (*)(const Arithmetic& arithmetic, Element x, Element y);
RealFunction RealFunctionOf(Op op);
Element CompareReals(Op op, Element x, Element y);
// `exact` rounded, where an implementation rounds some number between the extremes.
Element Settle(const Format& format, double exact, absl::Span<const double> extremes);
// x rounded, and x where an implementation may round it or not.
Element Rounded(const Format& format, Element x);
Element MaybeRounded(const Format& format, Element x);

// integers.cc. Bools are integers here.
Element ComputeInteger(Op op, DType dtype, Element x, Element y);
Element Convert(DType from, DType to, Element x);

}  // namespace kiln::reference

#endif  // KILN_COMPILER_REFERENCE_ELEMENT_H_
