// The representation of a Dim that is not a constant. Private to this folder.

#ifndef KILN_TENSOR_DIM_TERMS_H_
#define KILN_TENSOR_DIM_TERMS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tensor/dim.h"

namespace kiln {

struct Dim::Terms {
  // Limits past which a Dim is invalid. They bound the time and stack of every operation.
  static constexpr int kMaxSize = 2048;
  static constexpr int kMaxDepth = 32;

  // A variable of the polynomial.
  struct Atom {
    enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax };

    Kind kind;
    bool non_negative;
    std::string name;  // Of a symbol.
    Dim left, right;   // Of the other kinds.
  };

  // A product of atoms in ascending order, each repeated as often as its power.
  using Monomial = absl::InlinedVector<std::shared_ptr<const Atom>, 2>;

  struct Term {
    int64_t coefficient;
    Monomial factors;
  };

  // In graded lexicographic order, leading term first. Empty only in the invalid Dim.
  std::vector<Term> list;
  // How many terms and atoms the written expression has, and how deeply its atoms nest.
  int size = 0;
  int depth = 0;
  size_t hash = 0;

  static Dim Invalid();
  // Requires terms in order, none of them constant, zero or repeated.
  static Dim Make(std::vector<Term> list, int64_t constant);

  static std::span<const Term> Of(const Dim& dim) {
    return dim.is_constant() ? std::span<const Term>() : dim.terms_->list;
  }
  static int64_t ConstantOf(const Dim& dim) { return dim.constant_; }
  // The atom, if the expression is nothing more.
  static const Atom* AsAtom(const Dim& dim);
};

}  // namespace kiln

#endif  // KILN_TENSOR_DIM_TERMS_H_
