#ifndef KILN_COMPILER_IR_OPS_RULES_H_
#define KILN_COMPILER_IR_OPS_RULES_H_

// What type rules and expansions are written with.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/op_table.h"

namespace kiln::ops {

using enum AttributeKind;

// For an AttributeDef's default.
inline constexpr std::nullopt_t kRequired = std::nullopt;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// For OpDef::writes.
inline bool Always(const Attributes&) { return true; }

// An axis of a tensor of that rank; a negative one counts from the end.
absl::StatusOr<int> NormalAxis(int64_t axis, int rank);
// Distinct and ascending. No axes means all of them.
absl::StatusOr<std::vector<int64_t>> NormalAxes(std::vector<int64_t> axes, int rank);

// NumPy's rule, where only a literal 1 broadcasts.
absl::StatusOr<Shape> BroadcastShapes(Builder& b, const Shape& left, const Shape& right);
// Checks that `from` broadcasts to exactly `to`.
absl::Status CheckBroadcast(Builder& b, const Shape& from, const Shape& to);
// The element type that all of `x` have.
absl::StatusOr<DType> SharedDType(Operands x);

}  // namespace kiln::ops

#endif  // KILN_COMPILER_IR_OPS_RULES_H_
