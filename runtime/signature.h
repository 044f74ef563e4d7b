#ifndef KILN_RUNTIME_SIGNATURE_H_
#define KILN_RUNTIME_SIGNATURE_H_

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/tensor_type.h"

namespace kiln {

// What the user calls a program's inputs and its symbols s0, s1, ... They serve only to word
// errors, and either list may be empty.
struct UserNames {
  std::vector<std::string> inputs;
  std::vector<std::string> symbols;
};

// What a program takes and gives, in terms of its symbols.
struct Signature {
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  // Positions in `inputs`.
  std::vector<int> updated_inputs;
  // Pairs that must be equal.
  std::vector<std::pair<Dim, Dim>> constraints;
  UserNames names;

  // The value of each symbol for inputs of these types. A symbol is read off a dimension that is
  // that symbol, or else solved from one that is linear in it, such as 2*n+1.
  absl::StatusOr<std::vector<int64_t>> Bind(std::span<const TensorType> actual) const;

  // For errors: "input 'x'", "output 0" or "the workspace", which comes after the outputs.
  std::string DescribeBuffer(int index) const;
  // For errors: " (with batch=4, length=7)", or nothing if there are no symbols.
  std::string DescribeSymbols(std::span<const int64_t> values) const;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_SIGNATURE_H_
