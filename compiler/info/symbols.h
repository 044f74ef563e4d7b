#ifndef KILN_COMPILER_INFO_SYMBOLS_H_
#define KILN_COMPILER_INFO_SYMBOLS_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/info/dump.h"
#include "tensor/tensor_type.h"

namespace kiln::info {

// Stands for a dimension that a dump leaves open.
inline constexpr int64_t kUnknownDim = -1;

// Gives meaning to the dimensions that a dump declares. The symbols in the inputs' shapes are free,
// as are those listed under `symbols`. Any other takes the value inferred where it first appears,
// or else that of its expression.
class Symbols {
 public:
  // `root` is the whole dump. `bindings` replace the symbols s0, s1, ...
  Symbols(const Json& root, std::span<const Dim> bindings);

  // Each unknown dimension of the input at `position` becomes a symbol of its own.
  absl::StatusOr<Shape> DeclareInput(const TensorDesc& input, int position);
  // The shape as declared, with kUnknownDim where it cannot be told.
  Shape Declared(const TensorDesc& tensor);
  // Notes the values of the symbols in `tensor`, whose inferred shape has its rank.
  void Learn(const TensorDesc& tensor, const Shape& inferred);

  // Reads a symbol, a dimension expression, or MindSpore's "ScalarMul(s1, 8)".
  std::optional<Dim> Evaluate(std::string_view expression, int depth = 0);

 private:
  std::optional<Dim> EvaluateCall(std::string_view call, int depth);
  std::optional<Dim> Lookup(std::string_view symbol, int depth);

  absl::flat_hash_map<std::string_view, std::string_view> expressions_;
  absl::flat_hash_map<std::string, std::optional<Dim>> values_;
};

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_SYMBOLS_H_
