// The structure of a kernel-info file, before any op is given a meaning.

#ifndef KILN_COMPILER_INFO_DUMP_H_
#define KILN_COMPILER_INFO_DUMP_H_

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/info/json.h"
#include "tensor/dtype.h"

namespace kiln::info {

// One mention of a tensor. A dump repeats the description wherever it uses the tensor.
struct TensorDesc {
  std::string_view name;
  DType dtype = DType::kFloat32;
  std::string_view format;
  // Integers, -1 where unknown. Empty for a tensor marked as having rank 0.
  std::span<const Json> shape;
  // Empty, or a string for each dimension.
  std::span<const Json> symbolic_shape;
  // Null unless the tensor is a constant.
  const Json* value = nullptr;
  // The exact bytes of a constant that `value` cannot express, in hexadecimal.
  std::string_view bits;
};

struct OpDesc {
  // In `op_desc`.
  int position = 0;
  std::string_view name;
  std::vector<TensorDesc> operands;
  // At least one.
  std::vector<TensorDesc> results;
  std::span<const Json> attributes;

  // The attribute's value, or null.
  const Json& Attribute(std::string_view attribute) const;
  bool is_assignment() const { return name == "Assign" || name == "InplaceAssign"; }
  // Puts the op's position and name in front of an error.
  absl::Status Blame(const absl::Status& cause) const;
};

// It points into the JSON tree that it was made from.
struct Dump {
  std::string_view name;
  std::vector<TensorDesc> inputs;
  std::vector<TensorDesc> outputs;
  std::vector<OpDesc> ops;
};

absl::StatusOr<Dump> ParseDump(const Json& root);

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_DUMP_H_
