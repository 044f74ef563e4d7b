// Maps the ops of a dump onto the op table.

#ifndef KILN_COMPILER_INFO_OP_READER_H_
#define KILN_COMPILER_INFO_OP_READER_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/info/dump.h"
#include "compiler/info/symbols.h"
#include "compiler/ir/builder.h"

namespace kiln::info {

// Gives a tensor's value, in the shape that this mention of it declares.
using OperandReader = absl::FunctionRef<absl::StatusOr<Value>(const TensorDesc&)>;

// Adds the nodes that compute `op`, which is not an assignment. An op of several results gives a
// tuple. The caller checks the builder's status, and the result against its declared type.
absl::StatusOr<Value> ReadOp(const OpDesc& op, OperandReader read_operand, Symbols& symbols,
                             Builder& builder);

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_OP_READER_H_
