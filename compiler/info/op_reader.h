// Maps the ops of a dump onto the op table.

#ifndef KILN_COMPILER_INFO_OP_READER_H_
#define KILN_COMPILER_INFO_OP_READER_H_

#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/info/dump.h"
#include "compiler/info/symbols.h"
#include "compiler/ir/builder.h"

namespace kiln::info {

// Gives a tensor's value, in the shape that this mention of it declares.
using OperandReader = absl::FunctionRef<absl::StatusOr<Value>(const TensorDesc&)>;

struct OpEffects {
  struct Write {
    const TensorDesc* target;
    Value value;
  };
  // At least one.
  absl::InlinedVector<Value, 1> results;
  // The operands that an op such as AssignAdd overwrites.
  std::vector<Write> writes;
};

// Adds the nodes that compute `op`, which is not an assignment. The caller carries out the writes,
// and checks the builder's status and the results against their declared types.
absl::StatusOr<OpEffects> ReadOp(const OpDesc& op, OperandReader read_operand, Symbols& symbols,
                                 Builder& builder);

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_OP_READER_H_
