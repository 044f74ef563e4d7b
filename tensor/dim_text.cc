// Dimension expressions as text, with Python's precedence.

#include <charconv>
#include <cstdlib>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "tensor/dim.h"
#include "tensor/dim_terms.h"

namespace kiln {
namespace {

using Terms = Dim::Terms;
using Kind = Terms::Atom::Kind;

constexpr size_t kMaxTextBytes = 1 << 16;
// An atom is written with at most two levels of parentheses and a sign.
constexpr int kMaxNesting = 4 * Terms::kMaxDepth;

std::string OperandText(const Dim& dim) {
  const Terms::Atom* atom = Terms::AsAtom(dim);
  const bool bare = dim.is_constant() ? dim.constant() >= 0 : atom && atom->kind != Kind::kFloorDiv;
  return bare ? dim.ToString() : absl::StrCat("(", dim, ")");
}

std::string AtomText(const Terms::Atom& atom) {
  if (atom.kind == Kind::kSymbol) return atom.name;
  if (atom.kind == Kind::kFloorDiv) return OperandText(atom.left) + "//" + OperandText(atom.right);
  return absl::StrCat(atom.kind == Kind::kMin ? "min(" : "max(", atom.left, ",", atom.right, ")");
}

void AppendTerm(const Terms::Term& term, std::string& text) {
  if (term.coefficient < 0 || !text.empty()) text += term.coefficient < 0 ? '-' : '+';
  if (std::abs(term.coefficient) != 1) absl::StrAppend(&text, std::abs(term.coefficient), "*");
  const bool alone = term.coefficient == 1 && term.factors.size() == 1;
  for (const auto& atom : term.factors) {
    const bool enclose = atom->kind == Kind::kFloorDiv && !alone;
    absl::StrAppend(&text, enclose ? "(" : "", AtomText(*atom), enclose ? ")*" : "*");
  }
  text.pop_back();
}

// Recursive descent. The first error empties the input, which unwinds every loop.
class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Dim Whole() {
    const Dim dim = Sum(0);
    if (!absl::StripAsciiWhitespace(rest_).empty()) Fail("expected +, -, * or //");
    if (!dim.is_valid()) Fail("it overflows 64 bits or is too complex");
    return dim;
  }

  const std::string& error() const { return error_; }

 private:
  Dim Sum(int depth) {
    for (Dim sum = Product(depth);;) {
      if (Consume("+")) {
        sum = sum + Product(depth);
      } else if (Consume("-")) {
        sum = sum - Product(depth);
      } else {
        return sum;
      }
    }
  }

  Dim Product(int depth) {
    for (Dim product = Factor(depth);;) {
      if (Consume("*")) {
        product = product * Factor(depth);
      } else if (Consume("//")) {
        product = FloorDiv(product, Factor(depth));
      } else {
        return product;
      }
    }
  }

  Dim Factor(int depth) {
    if (depth > kMaxNesting) return Fail(absl::StrCat("it nests deeper than ", kMaxNesting));
    if (Consume("-")) return 0 - Factor(depth + 1);
    if (Consume("(")) return SumUntil(")", depth);
    const std::string_view word = Word();
    if (word.empty()) return Fail("expected a number or a symbol");
    if (absl::ascii_isdigit(word[0])) return Number(word);
    if ((word != "min" && word != "max") || !Consume("(")) return Dim::Symbol(word);
    const Dim left = SumUntil(",", depth);
    const Dim right = SumUntil(")", depth);
    return word == "min" ? Min(left, right) : Max(left, right);
  }

  Dim SumUntil(std::string_view end, int depth) {
    const Dim sum = Sum(depth + 1);
    return Consume(end) ? sum : Fail(absl::StrCat("expected '", end, "'"));
  }

  Dim Number(std::string_view word) {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (end != word.data() + word.size()) return Fail("a symbol cannot start with a digit");
    return error == std::errc() ? Dim(value) : Terms::Invalid();
  }

  std::string_view Word() {
    size_t size = 0;
    while (size < rest_.size() && (absl::ascii_isalnum(rest_[size]) || rest_[size] == '_')) ++size;
    const std::string_view word = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return word;
  }

  bool Consume(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  Dim Fail(std::string error) {
    if (error_.empty()) error_ = std::move(error);
    rest_ = {};
    return 0;
  }

  std::string_view rest_;
  std::string error_;
};

}  // namespace

absl::StatusOr<Dim> Dim::Parse(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size()) return Dim(value);
  if (text.size() > kMaxTextBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a dimension is longer than the limit of ", kMaxTextBytes, " bytes"));
  }
  Parser parser(text);
  Dim dim = parser.Whole();
  if (parser.error().empty()) return dim;
  return absl::InvalidArgumentError(
      absl::StrCat("bad dimension '", absl::CHexEscape(text.substr(0, 80)), "': ", parser.error()));
}

std::string Dim::ToString() const {
  if (is_constant()) return absl::StrCat(constant_);
  if (!is_valid()) return "<overflow>";
  std::string text;
  for (const Terms::Term& term : terms_->list) AppendTerm(term, text);
  if (constant_ != 0) absl::StrAppend(&text, constant_ > 0 ? "+" : "", constant_);
  return text;
}

}  // namespace kiln
