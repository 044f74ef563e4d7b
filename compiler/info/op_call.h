#ifndef KILN_COMPILER_INFO_OP_CALL_H_
#define KILN_COMPILER_INFO_OP_CALL_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/info/dump.h"
#include "compiler/info/symbols.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"

namespace kiln::info {

// An op of a dump, with its operands sorted into tensors and options. It hides whether an option is
// an attribute, as up to version 1, or a constant operand, as in version 2.
struct OpCall {
  const OpDesc& op;
  // Null for an op that only dumps have.
  const OpDef* def;
  Symbols& symbols;
  Builder& b;
  // The tensor operands, and their descriptions.
  absl::InlinedVector<Value, 3> x;
  absl::InlinedVector<const TensorDesc*, 3> descs;
  absl::InlinedVector<std::pair<std::string_view, const TensorDesc*>, 3> option_operands;

  const TensorDesc& result() const { return op.results[0]; }
  Shape declared_shape() const { return symbols.Declared(result()); }

  // Null if absent, or if it is an operand but not a constant.
  const Json& Option(std::string_view name) const;
  // Empty if absent. A bare integer is a list of one.
  std::vector<int64_t> Ints(std::string_view name) const;
  // As above, with dimension expressions.
  absl::StatusOr<std::vector<Dim>> Dims(std::string_view name) const;

  // Adds `target` on the given operands. Whatever else it declares is taken from the options.
  absl::StatusOr<Value> Add(const OpDef& target, Operands operands, Attributes given = {}) const;
  absl::StatusOr<Value> Add(Op target, Operands operands, Attributes given = {}) const {
    return Add(Definition(target), operands, std::move(given));
  }
};

// Rules of their own are needed where a dump's op differs from the table's op of that name.
absl::StatusOr<Value> ReadMatMul(OpCall& call);
absl::StatusOr<Value> ReadConv2D(OpCall& call);
absl::StatusOr<Value> ReadPool2D(OpCall& call);
absl::StatusOr<Value> ReadTransData(OpCall& call);
// Puts the operands of an elementwise op into FRACTAL_NZ, if one of them is in it.
absl::Status AlignWithFractal(OpCall& call);

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_OP_CALL_H_
