#include "compiler/ir/scanner.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace kiln {
namespace {

constexpr int64_t kMaxLiteralMiB = 256;

bool StartsWord(char c) { return absl::ascii_isalpha(c) || c == '_'; }
bool InWord(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; }

bool IsNumberWord(std::string_view word) {
  return word == "inf" || word == "nan" || word == "true" || word == "false";
}

// False if the number is no value of the element type.
bool TryStore(std::string_view number, const Tensor& literal, int64_t index) {
  const DType dtype = literal.dtype();
  if (number == "true" || number == "false") number = number == "true" ? "1" : "0";
  if (dtype == DType::kUint64) return absl::SimpleAtoi(number, &literal.As<uint64_t>()[index]);
  if (dtype == DType::kFloat32) return absl::SimpleAtof(number, &literal.As<float>()[index]);
  if (IsInteger(dtype) || dtype == DType::kBool) {
    int64_t integer = 0;
    if (!absl::SimpleAtoi(number, &integer)) return false;
    literal.SetInteger(index, integer);
    return literal.GetInteger(index) == integer;
  }
  double real = 0;
  if (!absl::SimpleAtod(number, &real)) return false;
  literal.SetReal(index, real);
  return true;
}

}  // namespace

Scanner::Scanner(std::string_view text) : text_(absl::StripPrefix(text, "\xEF\xBB\xBF")) {}

bool Scanner::IsPlainName(std::string_view name) {
  return !name.empty() && StartsWord(name[0]) && std::ranges::all_of(name, InWord) &&
         !IsNumberWord(name) && name != "return";
}

size_t Scanner::Position() {
  while (position_ < text_.size()) {
    if (text_[position_] == '#') {
      position_ = std::min(text_.find_first_of("\r\n", position_), text_.size());
    } else if (absl::ascii_isspace(text_[position_])) {
      ++position_;
    } else {
      break;
    }
  }
  return position_;
}

void Scanner::Rewind(size_t position) {
  if (ok()) position_ = position;
}

char Scanner::Peek() { return AtEnd() ? '\0' : text_[position_]; }

bool Scanner::Consume(std::string_view punctuation) {
  if (!text_.substr(Position()).starts_with(punctuation)) return false;
  position_ += punctuation.size();
  return true;
}

bool Scanner::ConsumeAdjacent(char punctuation) {
  if (!text_.substr(position_).starts_with(punctuation)) return false;
  ++position_;
  return true;
}

void Scanner::Expect(std::string_view punctuation) {
  if (!Consume(punctuation)) Fail(absl::StrCat("expected '", punctuation, "'"));
}

bool Scanner::ConsumeWord(std::string_view word) {
  const size_t start = Position();
  if (Word() == word) return true;
  Rewind(start);
  return false;
}

bool Scanner::More(std::string_view end, bool& first) {
  if (!std::exchange(first, false) && !Consume(",")) {
    if (!Consume(end)) Fail(absl::StrCat("expected ',' or '", end, "'"));
    return false;
  }
  return !Consume(end) && ok();
}

std::string_view Scanner::Word() {
  if (!StartsWord(Peek())) return {};
  const size_t start = position_;
  while (position_ < text_.size() && InWord(text_[position_])) ++position_;
  return text_.substr(start, position_ - start);
}

std::string_view Scanner::Number() {
  const size_t start = Position();
  const size_t digits = start + (Peek() == '-' || Peek() == '+');
  size_t end = digits;
  for (; end < text_.size(); ++end) {
    const bool is_sign = text_[end] == '-' || text_[end] == '+';
    if (is_sign ? end == digits || absl::ascii_tolower(text_[end - 1]) != 'e' : !InWord(text_[end]))
      break;
  }
  const std::string_view magnitude = text_.substr(digits, end - digits);
  if (magnitude.empty() || (StartsWord(magnitude[0]) && !IsNumberWord(magnitude))) return {};
  position_ = end;
  return text_.substr(start, end - start);
}

std::string Scanner::Quoted() {
  const size_t start = Position();
  Expect("\"");
  size_t end = position_;
  while (end < text_.size() && text_[end] != '"' && text_[end] != '\n')
    end += 1 + (text_[end] == '\\');
  std::string text, error;
  if (end >= text_.size() || text_[end] != '"') {
    FailAt(start, "this string does not end");
  } else if (!absl::CUnescape(text_.substr(position_, end - position_), &text, &error)) {
    FailAt(start, error);
  } else {
    position_ = end + 1;
  }
  return text;
}

Dim Scanner::ReadDim() {
  const size_t start = Position();
  for (int depth = 0; position_ < text_.size(); ++position_) {
    const char c = text_[position_];
    if (std::string_view("]}=;#\r\n").find(c) != std::string_view::npos) break;
    if (c == ',' && depth == 0) break;
    depth += (c == '(') - (c == ')');
  }
  const absl::StatusOr<Dim> dim = Dim::Parse(text_.substr(start, position_ - start));
  if (!dim.ok()) FailAt(start, dim.status().message());
  return dim.value_or(0);
}

TensorType Scanner::ReadTensorType() {
  const size_t start = Position();
  const absl::StatusOr<DType> dtype = ParseDType(Word());
  if (!dtype.ok()) FailAt(start, dtype.status().message());
  TensorType type{dtype.value_or(DType::kFloat32)};
  if (!Consume("[")) return type;
  for (bool first = true; More("]", first);) {
    if (type.rank() == kMaxRank) Fail(absl::StrCat("the rank is above the limit of ", kMaxRank));
    type.shape.push_back(ReadDim());
  }
  return type;
}

Type Scanner::ReadType(int depth) {
  if (ConsumeWord("state")) return Type::State();
  if (!Consume("(")) return Type::Of(ReadTensorType());
  if (depth >= kMaxNestingDepth) {
    Fail(absl::StrCat("tuples nest deeper than the limit of ", kMaxNestingDepth));
  }
  std::vector<Type> elements;
  for (bool first = true; More(")", first);) elements.push_back(ReadType(depth + 1));
  return Type::Tuple(std::move(elements));
}

Attribute Scanner::ReadAttribute() {
  const size_t start = Position();
  if (Peek() == '"') return Quoted();
  if (Consume("[")) {
    std::vector<std::string> texts;
    std::vector<Dim> dims;
    const bool has_texts = Peek() == '"';
    for (bool first = true; More("]", first);) {
      has_texts ? texts.push_back(Quoted()) : dims.push_back(ReadDim());
    }
    return has_texts ? Attribute(std::move(texts)) : Attribute(std::move(dims));
  }
  const std::string_view number = Number();
  if (number == "true" || number == "false") return number == "true";
  if (int64_t integer = 0; absl::SimpleAtoi(number, &integer)) return integer;
  if (double real = 0; absl::SimpleAtod(number, &real)) return real;
  const std::string_view word = number.empty() ? Word() : "";
  if (word.empty()) FailAt(start, "expected an attribute's value");
  return std::string(word);
}

Tensor Scanner::Allocate(const TensorType& type) {
  if (!ok()) return {};
  const Dim bytes = type.bytes() + literal_bytes_;
  if (type.is_static() && (!bytes.is_constant() || bytes.constant() > kMaxLiteralMiB << 20)) {
    Fail(absl::StrCat("the constants take more than the limit of ", kMaxLiteralMiB, " MiB"));
    return {};
  }
  const absl::StatusOr<Tensor> literal = Tensor::Allocate(type);
  if (!literal.ok()) {
    Fail(literal.status().message());
    return {};
  }
  literal_bytes_ += literal->byte_size();
  return *literal;
}

Tensor Scanner::ReadLiteral(const TensorType& type) {
  const Tensor literal = Allocate(type);
  if (Peek() == '[') {
    ReadList(literal, 0, 0, literal.elements());
    return literal;
  }
  const Tensor element = Allocate({type.dtype});
  if (ok()) ReadElement(element, 0);
  for (int64_t i = 0; ok() && i < literal.byte_size(); i += element.byte_size()) {
    std::copy_n(element.data(), element.byte_size(), literal.data() + i);
  }
  return literal;
}

void Scanner::ReadList(const Tensor& literal, int axis, int64_t offset, int64_t count) {
  const size_t start = Position();
  Expect("[");
  const bool nested = Peek() == '[' && axis + 1 < literal.type().rank();
  const int64_t wanted = nested ? literal.type().shape[axis].constant() : count;
  int64_t found = 0;
  for (bool first = true; More("]", first) && found++ < wanted;) {
    const int64_t each = count / wanted, position = offset + (found - 1) * each;
    nested ? ReadList(literal, axis + 1, position, each) : ReadElement(literal, position);
  }
  if (found != wanted) FailAt(start, absl::StrCat("this list must have ", wanted, " entries"));
}

void Scanner::ReadElement(const Tensor& literal, int64_t index) {
  if (literal.dtype() != DType::kComplex64 || !Consume("(")) return Store(Number(), literal, index);
  for (const int part : {0, 1}) {
    float* parts = reinterpret_cast<float*>(literal.data());
    if (!absl::SimpleAtof(Number(), &parts[2 * index + part])) Fail("expected a number");
    Expect(part == 0 ? "," : ")");
  }
}

Tensor Scanner::MakeScalar(DType dtype, std::string_view number) {
  const Tensor literal = Allocate({dtype});
  if (ok()) Store(number, literal, 0);
  return literal;
}

void Scanner::Store(std::string_view number, const Tensor& literal, int64_t index) {
  if (number.empty()) return Fail("expected a number");
  if (!TryStore(number, literal, index)) {
    FailAt(number.data() - text_.data(),
           absl::StrCat(number, " is not a value of ", Name(literal.dtype())));
  }
}

void Scanner::FailAt(size_t position, std::string_view cause) {
  if (!ok()) return;
  const std::string_view before = text_.substr(0, position);
  const size_t line = std::ranges::count(before, '\n') + 1;
  const size_t column = before.size() - (before.rfind('\n') + 1) + 1;
  status_ = absl::InvalidArgumentError(absl::StrCat(line, ":", column, ": ", cause));
  position_ = text_.size();
}

}  // namespace kiln
