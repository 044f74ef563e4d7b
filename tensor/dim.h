#ifndef KILN_TENSOR_DIM_H_
#define KILN_TENSOR_DIM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace kiln {

// A size, stride or offset: an integer, or an expression over symbols that a launch binds to
// non-negative values. Immutable and cheap to copy.
//
// A Dim is kept as a polynomial in normal form, whose variables are symbols and irreducible
// floor divisions, minima and maxima. So == is structural: equal Dims are equal at every launch,
// while unequal ones may still coincide. Arithmetic that overflows 64 bits, or whose polynomial
// grows unreasonably large, gives an invalid Dim, and so does anything computed from one.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}
  static Dim Symbol(std::string_view name);
  // Reads what ToString writes; the grammar is given in proto/graph.proto.
  static absl::StatusOr<Dim> Parse(std::string_view text);

  bool is_constant() const { return terms_ == nullptr; }
  bool is_valid() const;
  // Requires is_constant().
  int64_t constant() const { return constant_; }
  // The symbol's name, if the expression is one bare symbol.
  std::optional<std::string_view> AsSymbol() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // Division by zero gives zero, unless the divisor has cancelled: 4*n // n is 4.
  friend Dim FloorDiv(const Dim& a, const Dim& b);
  friend Dim Min(const Dim& a, const Dim& b);
  friend Dim Max(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b);

  // The q for which q * divisor == *this, if there is one and the divisor is not zero.
  std::optional<Dim> ExactQuotient(const Dim& divisor) const;
  // True only if the value is at least zero whatever the symbols are.
  bool IsProvablyNonNegative() const;

  // Calls `visit` for each occurrence of a symbol, in the order of ToString.
  void ForEachSymbol(absl::FunctionRef<void(std::string_view)> visit) const;
  // Replaces every symbol at once. With constants for all of them this evaluates the expression.
  Dim Substitute(absl::FunctionRef<Dim(std::string_view)> replacement) const;

  std::string ToString() const;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Dim& dim) {
    sink.Append(dim.ToString());
  }
  template <typename H>
  friend H AbslHashValue(H state, const Dim& dim) {
    return H::combine(std::move(state), dim.constant_, dim.is_constant() ? 0 : dim.HashOfTerms());
  }

  // The non-constant part of the polynomial; defined in dim_terms.h.
  struct Terms;

 private:
  size_t HashOfTerms() const;

  int64_t constant_;
  std::shared_ptr<const Terms> terms_;
};

Dim FloorDiv(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
// For a >= 0 and b > 0.
inline Dim CeilDiv(const Dim& a, const Dim& b) { return FloorDiv(a + b - 1, b); }

}  // namespace kiln

#endif  // KILN_TENSOR_DIM_H_
