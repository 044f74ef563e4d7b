#include "runtime/signature.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/sizes.h"

namespace kiln {
namespace {

Dim NumberedSymbol(size_t index) { return Dim::Symbol(absl::StrCat("s", index)); }

Dim WithUserNames(const Dim& dim, const UserNames& names) {
  return dim.Substitute([&](std::string_view symbol) {
    const size_t index = SymbolIndex(symbol);
    return Dim::Symbol(index < names.symbols.size() ? names.symbols[index] : symbol);
  });
}

// One dimension of one input.
struct Place {
  int input;
  int axis;
};

class Binder {
 public:
  Binder(const Signature& signature, std::span<const TensorType> actual)
      : signature_(signature), actual_(actual) {}

  absl::StatusOr<std::vector<int64_t>> Bind() {
    std::vector<Place> expressions;
    for (int input = 0; input < actual_.size(); ++input) {
      ABSL_RETURN_IF_ERROR(CheckKind(input));
      for (int axis = 0; axis < actual_[input].rank(); ++axis) {
        const Place place{input, axis};
        if (!Declared(place).is_constant() && !Declared(place).AsSymbol()) {
          expressions.push_back(place);
        } else {
          ABSL_RETURN_IF_ERROR(Match(place).status());
        }
      }
    }
    ABSL_RETURN_IF_ERROR(MatchAll(std::move(expressions)));
    for (const auto& [left, right] : signature_.constraints) {
      ABSL_RETURN_IF_ERROR(CheckConstraint(left, right));
    }
    std::vector<int64_t> values;
    for (const std::optional<Place>& source : sources_) {
      if (!source) return Underivable(NumberedSymbol(values.size()));
      values.push_back(values_[values.size()]);
    }
    return values;
  }

 private:
  const Dim& Declared(Place place) const {
    return signature_.inputs[place.input].shape[place.axis];
  }
  int64_t Actual(Place place) const { return actual_[place.input].shape[place.axis].constant(); }
  bool IsBound(size_t symbol) const { return symbol < sources_.size() && sources_[symbol]; }
  Dim Named(const Dim& dim) const { return WithUserNames(dim, signature_.names); }

  Dim WithKnownValues(const Dim& dim) const {
    return dim.Substitute([&](std::string_view name) {
      const int symbol = SymbolIndex(name);
      return IsBound(symbol) ? Dim(values_[symbol]) : Dim::Symbol(name);
    });
  }

  absl::Status CheckKind(int input) const {
    const TensorType &declared = signature_.inputs[input], &actual = actual_[input];
    if (actual.dtype != declared.dtype || actual.rank() != declared.rank()) return Mismatch(input);
    SizeEvaluator evaluator({});
    evaluator.Evaluate(actual);
    if (!actual.is_static()) return Mismatch(input, ": its shape must hold numbers only");
    if (evaluator.status().ok()) return absl::OkStatus();
    return Mismatch(input, absl::StrCat(": ", evaluator.status().message()));
  }

  // Matching one dimension may bind the symbol that another waits for.
  absl::Status MatchAll(std::vector<Place> pending) {
    while (!pending.empty()) {
      std::vector<Place> waiting;
      for (const Place place : pending) {
        ABSL_ASSIGN_OR_RETURN(const bool matched, Match(place));
        if (!matched) waiting.push_back(place);
      }
      if (waiting.size() == pending.size()) return Underivable(Declared(waiting[0]));
      pending = std::move(waiting);
    }
    return absl::OkStatus();
  }

  // Checks the dimension, or solves it for its one unknown. False if neither is possible yet.
  absl::StatusOr<bool> Match(Place place) {
    const Dim expected = WithKnownValues(Declared(place));
    if (expected == Actual(place)) return true;
    if (expected.is_constant() || !expected.is_valid()) {
      return Mismatch(place.input, Sources(Declared(place)));
    }
    std::string_view unknown;
    expected.ForEachSymbol([&](std::string_view name) { unknown = name; });
    const Dim offset = expected.Substitute([](std::string_view) { return Dim(0); });
    const std::optional<Dim> slope = (expected - offset).ExactQuotient(Dim::Symbol(unknown));
    const size_t symbol = SymbolIndex(unknown);
    if (!slope || !slope->is_constant() || symbol >= kMaxSymbols) return false;

    const std::optional<Dim> value = (Actual(place) - offset).ExactQuotient(*slope);
    if (!value || !value->IsProvablyNonNegative()) {
      return Mismatch(place.input,
                      absl::StrFormat(": no %v makes %v equal to %d", Named(Dim::Symbol(unknown)),
                                      Named(Declared(place)), Actual(place)));
    }
    sources_.resize(std::max(sources_.size(), symbol + 1));
    values_.resize(sources_.size());
    sources_[symbol] = place;
    values_[symbol] = value->constant();
    return true;
  }

  absl::Status CheckConstraint(const Dim& left, const Dim& right) const {
    const Dim a = WithKnownValues(left), b = WithKnownValues(right);
    if (!a.is_valid() || !b.is_valid())
      return absl::InvalidArgumentError("a size overflows 64 bits");
    if (a == b) return absl::OkStatus();
    if (!a.is_constant() || !b.is_constant()) return Underivable(a - b);
    return absl::InvalidArgumentError(
        absl::StrFormat("the graph needs %v to equal %v, but they are %v and %v%s", Named(left),
                        Named(right), a, b, Sources(left - right)));
  }

  // Says which input gave each symbol of `dim` its value.
  std::string Sources(const Dim& dim) const {
    std::string text;
    dim.ForEachSymbol([&](std::string_view name) {
      const int symbol = SymbolIndex(name);
      if (!IsBound(symbol)) return;
      absl::StrAppendFormat(&text, "; %v is %d by dimension %d of %s", Named(Dim::Symbol(name)),
                            values_[symbol], sources_[symbol]->axis,
                            signature_.DescribeBuffer(sources_[symbol]->input));
    });
    return text;
  }

  absl::Status Mismatch(int input, std::string_view reason = "") const {
    TensorType declared = signature_.inputs[input];
    for (Dim& dim : declared.shape) dim = Named(dim);
    return absl::InvalidArgumentError(
        absl::StrCat(signature_.DescribeBuffer(input), " is ", actual_[input].ToString(),
                     ", but the graph takes ", declared.ToString(), reason));
  }

  absl::Status Underivable(const Dim& dim) const {
    Dim unknown;
    WithKnownValues(dim).ForEachSymbol([&](std::string_view name) { unknown = Dim::Symbol(name); });
    return absl::InvalidArgumentError(absl::StrCat(
        "symbol ", Named(unknown), " cannot be derived from the shapes of the inputs"));
  }

  static constexpr size_t kMaxSymbols = 1 << 24;

  const Signature& signature_;
  std::span<const TensorType> actual_;
  // By symbol.
  std::vector<std::optional<Place>> sources_;
  std::vector<int64_t> values_;
};

}  // namespace

absl::StatusOr<std::vector<int64_t>> Signature::Bind(std::span<const TensorType> actual) const {
  if (actual.size() != inputs.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the program takes ", inputs.size(), " inputs, not ", actual.size()));
  }
  return Binder(*this, actual).Bind();
}

std::string Signature::DescribeBuffer(int index) const {
  if (index >= inputs.size() + outputs.size()) return "the workspace";
  if (index >= inputs.size()) return absl::StrCat("output ", index - inputs.size());
  if (index >= names.inputs.size()) return absl::StrCat("input ", index);
  return absl::StrCat("input '", names.inputs[index], "'");
}

std::string Signature::DescribeSymbols(std::span<const int64_t> values) const {
  constexpr size_t kMostShown = 16;
  std::string text;
  for (size_t i = 0; i < std::min(values.size(), kMostShown); ++i) {
    absl::StrAppend(&text, i == 0 ? " (with " : ", ", WithUserNames(NumberedSymbol(i), names), "=",
                    values[i]);
  }
  return text.empty() ? text : text + (values.size() > kMostShown ? ", ...)" : ")");
}

}  // namespace kiln
