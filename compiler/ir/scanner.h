#ifndef KILN_COMPILER_IR_SCANNER_H_
#define KILN_COMPILER_IR_SCANNER_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "compiler/ir/attributes.h"
#include "compiler/ir/graph.h"

namespace kiln {

// Reads the tokens, types and literals of the text form, skipping blanks and comments. The first
// error sticks and ends the input, which unwinds every loop of the caller's.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  // Whether `name` can be written without quotes.
  static bool IsPlainName(std::string_view name);

  // Where the next token starts. Rewind goes back there.
  size_t Position();
  void Rewind(size_t position);
  // The next token's first character; 0 at the end.
  char Peek();
  bool AtEnd() { return Position() == text_.size(); }

  bool Consume(std::string_view punctuation);
  // Only directly after the last token.
  bool ConsumeAdjacent(char punctuation);
  void Expect(std::string_view punctuation);
  bool ConsumeWord(std::string_view word);
  // For `while (More(")", first))`: steps through a list with commas, which may end with one.
  bool More(std::string_view end, bool& first);

  // These two give nothing if the next token is something else. Numbers include inf, nan, true and
  // false.
  std::string_view Word();
  std::string_view Number();
  std::string Quoted();

  Dim ReadDim();
  TensorType ReadTensorType();
  Type ReadType(int depth = 0);
  Attribute ReadAttribute();
  // One number for all elements, a flat list, or lists nested as the shape is.
  Tensor ReadLiteral(const TensorType& type);
  Tensor MakeScalar(DType dtype, std::string_view number);

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  void Fail(std::string_view cause) { FailAt(Position(), cause); }
  void FailAt(size_t position, std::string_view cause);

 private:
  Tensor Allocate(const TensorType& type);
  void ReadList(const Tensor& literal, int axis, int64_t offset, int64_t count);
  void ReadElement(const Tensor& literal, int64_t index);
  void Store(std::string_view number, const Tensor& literal, int64_t index);

  std::string_view text_;
  size_t position_ = 0;
  int64_t literal_bytes_ = 0;
  absl::Status status_;
};

}  // namespace kiln

#endif  // KILN_COMPILER_IR_SCANNER_H_
