#include "tensor/dim.h"

#include <algorithm>
#include <compare>
#include <iterator>
#include <limits>
#include <numeric>

#include "absl/hash/hash.h"
#include "tensor/dim_terms.h"

namespace kiln {
namespace {

using Terms = Dim::Terms;
using Atom = Terms::Atom;
using Kind = Atom::Kind;
using Monomial = Terms::Monomial;
using Term = Terms::Term;

// Only a constant may hold this value, so that every number in a polynomial can be negated.
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

std::strong_ordering Compare(const Dim& a, const Dim& b);

std::strong_ordering Compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == Kind::kSymbol) return a.name <=> b.name;
  const auto order = Compare(a.left, b.left);
  return std::is_neq(order) ? order : Compare(a.right, b.right);
}

// Multiplication preserves this order, which is what makes long division work.
std::strong_ordering Compare(const Monomial& a, const Monomial& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  for (size_t i = 0; i < a.size(); ++i) {
    if (const auto order = Compare(*a[i], *b[i]); std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering Compare(const Dim& a, const Dim& b) {
  const auto left = Terms::Of(a), right = Terms::Of(b);
  if (left.size() != right.size()) return right.size() <=> left.size();
  for (size_t i = 0; i < left.size(); ++i) {
    if (const auto order = Compare(left[i].factors, right[i].factors); std::is_neq(order))
      return order;
    if (const auto order = left[i].coefficient <=> right[i].coefficient; std::is_neq(order))
      return order;
  }
  return Terms::ConstantOf(a) <=> Terms::ConstantOf(b);
}

constexpr auto kAtomLess = [](const auto& a, const auto& b) { return std::is_lt(Compare(*a, *b)); };
constexpr auto kTermLess = [](const Term& a, const Term& b) {
  return std::is_lt(Compare(a.factors, b.factors));
};

Dim FromTerm(Term term) {
  if (term.factors.empty()) return term.coefficient;
  return Terms::Make({std::move(term)}, 0);
}

Dim FromAtom(Atom atom) { return FromTerm({1, {std::make_shared<const Atom>(std::move(atom))}}); }

// The sum of terms that are in order but may be constant, zero or repeated.
Dim Collect(std::vector<Term> terms) {
  size_t kept = 0;
  for (size_t first = 0, next = 0; first < terms.size(); first = next) {
    __int128 sum = terms[first].coefficient;
    while (++next < terms.size() &&
           std::is_eq(Compare(terms[first].factors, terms[next].factors))) {
      sum += terms[next].coefficient;
    }
    if (sum != static_cast<int64_t>(sum)) return Terms::Invalid();
    if (sum != 0) terms[kept++] = Term{static_cast<int64_t>(sum), std::move(terms[first].factors)};
  }
  int64_t constant = 0;
  if (kept > 0 && terms[kept - 1].factors.empty()) constant = terms[--kept].coefficient;
  terms.resize(kept);
  return Terms::Make(std::move(terms), constant);
}

// The terms in order, with the constant as the last.
std::vector<Term> AllTerms(const Dim& dim) {
  std::vector<Term> terms;
  terms.reserve(Terms::Of(dim).size() + 1);
  terms.assign(Terms::Of(dim).begin(), Terms::Of(dim).end());
  if (Terms::ConstantOf(dim) != 0) terms.push_back({Terms::ConstantOf(dim), {}});
  return terms;
}

// Kept out of line, like the next, so that arithmetic on constants stays a few instructions.
[[gnu::noinline]] Dim AddPolynomials(const Dim& a, const Dim& b) {
  if (!a.is_valid() || !b.is_valid()) return Terms::Invalid();
  if (a == 0) return b;
  if (b == 0) return a;
  std::vector<Term> sum;
  std::ranges::merge(AllTerms(a), AllTerms(b), std::back_inserter(sum), kTermLess);
  return Collect(std::move(sum));
}

[[gnu::noinline]] Dim MultiplyPolynomials(const Dim& a, const Dim& b) {
  if (!a.is_valid() || !b.is_valid()) return Terms::Invalid();
  if (a == 1) return b;
  if (b == 1) return a;
  const std::vector<Term> left = AllTerms(a), right = AllTerms(b);
  if (left.size() * right.size() > Terms::kMaxSize) return Terms::Invalid();
  std::vector<Term> product;
  product.reserve(left.size() * right.size());
  for (const Term& x : left) {
    for (const Term& y : right) {
      Term& term = product.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) {
        return Terms::Invalid();
      }
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), kAtomLess);
    }
  }
  std::ranges::sort(product, kTermLess);
  return Collect(std::move(product));
}

Dim FloorDivConstants(int64_t a, int64_t b) {
  if (b == -1) return Dim(0) - a;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

Dim IrreducibleFloorDiv(const Dim& a, const Dim& b) {
  return FromAtom({.kind = Kind::kFloorDiv,
                   .non_negative = a.IsProvablyNonNegative() && b.IsProvablyNonNegative(),
                   .left = a,
                   .right = b});
}

bool IsDivisionByConstant(const Atom& atom) {
  return atom.kind == Kind::kFloorDiv && atom.right.is_constant();
}

// Moves multiples of the positive divisor out of the division, and cancels common factors.
Dim FloorDivByConstant(const Dim& a, int64_t divisor) {
  std::vector<Term> whole, rest;
  int64_t common = divisor;
  for (const Term& term : Terms::Of(a)) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient);
    }
  }
  const int64_t constant = Terms::ConstantOf(a);
  const Dim quotient = Terms::Make(std::move(whole), 0) + FloorDivConstants(constant, divisor);
  if (rest.empty()) return quotient;

  const int64_t remainder = (constant % divisor + (constant % divisor < 0 ? divisor : 0)) / common;
  for (Term& term : rest) term.coefficient /= common;
  const Dim dividend = Terms::Make(std::move(rest), 0);
  if (const Atom* inner = Terms::AsAtom(dividend); inner && IsDivisionByConstant(*inner)) {
    // (x // c + r) // d is (x + r*c) // (c*d), so a chain of strided convolutions stays flat.
    return quotient +
           FloorDiv(inner->left + inner->right * remainder, inner->right * (divisor / common));
  }
  return quotient + IrreducibleFloorDiv(dividend + remainder, divisor / common);
}

bool IsPlainlyNonNegative(const Term& term) {
  return term.coefficient > 0 &&
         std::ranges::all_of(term.factors, [](const auto& atom) { return atom->non_negative; });
}

// Replaces floor divisions, minima and maxima by their bounds until every sign is plain.
bool ProveNonNegative(const Dim& dim, int& budget) {
  if (!dim.is_valid()) return false;
  if (Terms::ConstantOf(dim) >= 0 && std::ranges::all_of(Terms::Of(dim), IsPlainlyNonNegative)) {
    return true;
  }
  for (const Term& term : Terms::Of(dim)) {
    const Atom& atom = *term.factors[0];
    if (term.factors.size() > 1 || atom.kind == Kind::kSymbol) continue;
    if (atom.kind == Kind::kFloorDiv && !IsDivisionByConstant(atom)) continue;
    if (--budget < 0) return false;
    const Dim rest = dim - FromTerm(term);
    const int64_t scale = term.coefficient;
    if (atom.kind == Kind::kFloorDiv) {
      // x - slack <= d * (x // d) <= x, and an integer n is at least zero if d*n + slack is.
      const Dim slack = atom.right - 1;
      const Dim bound = scale > 0 ? atom.left - slack : atom.left;
      if (ProveNonNegative(rest * atom.right + bound * scale + slack, budget)) return true;
      continue;
    }
    const auto holds_for = [&](const Dim& x) { return ProveNonNegative(rest + x * scale, budget); };
    const bool either_bounds = (atom.kind == Kind::kMax) == (scale > 0);
    if (either_bounds ? holds_for(atom.left) || holds_for(atom.right)
                      : holds_for(atom.left) && holds_for(atom.right)) {
      return true;
    }
  }
  return false;
}

Dim Extremum(Kind kind, const Dim& a, const Dim& b) {
  if (!a.is_valid() || !b.is_valid()) return Terms::Invalid();
  if (std::is_gt(Compare(a, b))) return Extremum(kind, b, a);
  const bool is_max = kind == Kind::kMax;
  if ((a - b).IsProvablyNonNegative()) return is_max ? a : b;
  if ((b - a).IsProvablyNonNegative()) return is_max ? b : a;
  const int non_negative = a.IsProvablyNonNegative() + b.IsProvablyNonNegative();
  return FromAtom(
      {.kind = kind, .non_negative = non_negative >= (is_max ? 1 : 2), .left = a, .right = b});
}

Term LeadingTerm(const Dim& dim) {
  return dim.is_constant() ? Term{dim.constant(), {}} : Terms::Of(dim).front();
}

Dim SubstituteIn(const Atom& atom, absl::FunctionRef<Dim(std::string_view)> replacement) {
  if (atom.kind == Kind::kSymbol) return replacement(atom.name);
  const Dim left = atom.left.Substitute(replacement), right = atom.right.Substitute(replacement);
  if (atom.kind == Kind::kFloorDiv) return FloorDiv(left, right);
  return atom.kind == Kind::kMin ? Min(left, right) : Max(left, right);
}

}  // namespace

Dim Terms::Invalid() {
  static const auto* const kNoTerms = new std::shared_ptr(std::make_shared<const Terms>());
  Dim dim;
  dim.terms_ = *kNoTerms;
  return dim;
}

Dim Terms::Make(std::vector<Term> list, int64_t constant) {
  if (list.empty()) return constant;
  if (constant == kLowest) return Invalid();
  auto terms = std::make_shared<Terms>();
  for (const Term& term : list) {
    if (term.coefficient == kLowest) return Invalid();
    terms->size += 1 + term.factors.size();
    terms->hash = absl::HashOf(terms->hash, term.coefficient);
    for (const auto& atom : term.factors) {
      terms->hash = absl::HashOf(terms->hash, atom->kind, atom->name, atom->left, atom->right);
      for (const Dim* operand : {&atom->left, &atom->right}) {
        if (operand->is_constant()) continue;
        if (!operand->is_valid()) return Invalid();
        terms->size += operand->terms_->size;
        terms->depth = std::max(terms->depth, operand->terms_->depth + 1);
      }
    }
    if (terms->size > kMaxSize || terms->depth > kMaxDepth) return Invalid();
  }
  terms->list = std::move(list);
  Dim dim(constant);
  dim.terms_ = std::move(terms);
  return dim;
}

const Atom* Terms::AsAtom(const Dim& dim) {
  const auto terms = Of(dim);
  if (terms.size() != 1 || dim.constant_ != 0) return nullptr;
  if (terms[0].coefficient != 1 || terms[0].factors.size() != 1) return nullptr;
  return terms[0].factors[0].get();
}

Dim Dim::Symbol(std::string_view name) {
  return FromAtom({.kind = Kind::kSymbol, .non_negative = true, .name = std::string(name)});
}

bool Dim::is_valid() const { return is_constant() || !terms_->list.empty(); }

std::optional<std::string_view> Dim::AsSymbol() const {
  const Atom* atom = Terms::AsAtom(*this);
  if (atom == nullptr || atom->kind != Kind::kSymbol) return std::nullopt;
  return atom->name;
}

size_t Dim::HashOfTerms() const { return terms_->hash; }

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.is_constant() || !b.is_constant()) return AddPolynomials(a, b);
  int64_t sum;
  return __builtin_add_overflow(a.constant_, b.constant_, &sum) ? Terms::Invalid() : sum;
}

Dim operator-(const Dim& a, const Dim& b) {
  if (!a.is_constant() || !b.is_constant()) return a + b * -1;
  int64_t rest;
  return __builtin_sub_overflow(a.constant_, b.constant_, &rest) ? Terms::Invalid() : rest;
}

Dim operator*(const Dim& a, const Dim& b) {
  if (!a.is_constant() || !b.is_constant()) return MultiplyPolynomials(a, b);
  int64_t product;
  return __builtin_mul_overflow(a.constant_, b.constant_, &product) ? Terms::Invalid() : product;
}

Dim FloorDiv(const Dim& a, const Dim& b) {
  if (!a.is_valid() || !b.is_valid()) return Terms::Invalid();
  if (a == 0 || b == 0) return 0;
  if (!b.is_constant()) {
    std::optional<Dim> quotient = a.ExactQuotient(b);
    return quotient ? *std::move(quotient) : IrreducibleFloorDiv(a, b);
  }
  if (a.is_constant()) return FloorDivConstants(a.constant_, b.constant_);
  return b.constant_ > 0 ? FloorDivByConstant(a, b.constant_) : FloorDiv(a * -1, b * -1);
}

Dim Min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.constant_, b.constant_);
  return Extremum(Kind::kMin, a, b);
}

Dim Max(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.constant_, b.constant_);
  return Extremum(Kind::kMax, a, b);
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.terms_ == b.terms_) return true;
  return a.terms_ && b.terms_ && a.terms_->hash == b.terms_->hash && std::is_eq(Compare(a, b));
}

std::optional<Dim> Dim::ExactQuotient(const Dim& divisor) const {
  if (!is_valid() || !divisor.is_valid() || divisor == 0) return std::nullopt;
  if (divisor == 1) return *this;
  const Term lead = LeadingTerm(divisor);
  Dim quotient = 0;
  for (Dim rest = *this; rest != 0;) {
    const Term term = LeadingTerm(rest);
    if (term.coefficient == kLowest && lead.coefficient == -1) return std::nullopt;
    if (term.coefficient % lead.coefficient != 0) return std::nullopt;
    Term ratio{term.coefficient / lead.coefficient, {}};
    std::ranges::set_difference(term.factors, lead.factors, std::back_inserter(ratio.factors),
                                kAtomLess);
    if (ratio.factors.size() + lead.factors.size() != term.factors.size()) return std::nullopt;
    const Dim step = FromTerm(std::move(ratio));
    quotient = quotient + step;
    rest = rest - step * divisor;
    if (!quotient.is_valid() || !rest.is_valid()) return std::nullopt;
  }
  return quotient;
}

bool Dim::IsProvablyNonNegative() const {
  if (is_constant()) return constant_ >= 0;
  int budget = 16;
  return ProveNonNegative(*this, budget);
}

void Dim::ForEachSymbol(absl::FunctionRef<void(std::string_view)> visit) const {
  for (const Term& term : Terms::Of(*this)) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Kind::kSymbol) visit(atom->name);
      atom->left.ForEachSymbol(visit);
      atom->right.ForEachSymbol(visit);
    }
  }
}

Dim Dim::Substitute(absl::FunctionRef<Dim(std::string_view)> replacement) const {
  if (!is_valid()) return *this;
  Dim sum = constant_;
  for (const Term& term : Terms::Of(*this)) {
    Dim product = term.coefficient;
    for (const auto& atom : term.factors) product = product * SubstituteIn(*atom, replacement);
    sum = sum + product;
  }
  return sum;
}

}  // namespace kiln
