// The ops of a dump that the op table lacks, or that differ from the table's op of that name.

#ifndef KILN_COMPILER_INFO_OP_RULES_H_
#define KILN_COMPILER_INFO_OP_RULES_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/info/op_call.h"

namespace kiln::info {

struct Rule {
  absl::StatusOr<Value> (*read)(OpCall&);
  // How many tensors the op takes.
  Arity arity = 1;
  bool is_in_table = true;
};

// Null for an op that needs no rule.
const Rule* FindRule(std::string_view name);

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_OP_RULES_H_
