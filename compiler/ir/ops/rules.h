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

OpDef Primitive(std::string_view name, Op op, Arity arity, FusionClass fusion, TypeRule infer,
                std::vector<AttributeDef> attributes, std::vector<std::string_view> aliases = {});

// An axis of a tensor of that rank; a negative one counts from the end.
absl::StatusOr<int> NormalAxis(int64_t axis, int rank);
// Distinct and ascending. No axes means all of them.
absl::StatusOr<std::vector<int64_t>> NormalAxes(std::vector<int64_t> axes, int rank);

// How many axes of an image follow its batch and channels: 1 to 3.
absl::StatusOr<int> SpatialRank(const Shape& image);
// A positive number for each spatial axis. One number stands for all, and MindSpore puts two ones
// in front.
absl::StatusOr<std::vector<int64_t>> SpatialInts(const Attributes& attributes,
                                                 std::string_view name, int rank);
// The attribute `pad_list`: the sizes before and after each spatial axis. One stands for all.
absl::StatusOr<Shape> PadList(const Attributes& attributes, int rank);

// A tensor type, with the constraints that none of its sizes is negative.
Type Sized(Builder& b, DType dtype, Shape shape);
// True only if no values of the symbols make the two equal.
bool NeverEqual(const Dim& a, const Dim& b);
// Records the constraints that make the shapes equal.
absl::Status CheckSameShape(Builder& b, const Shape& left, const Shape& right);
// NumPy's rule, where only a literal 1 broadcasts.
absl::StatusOr<Shape> BroadcastShapes(Builder& b, const Shape& left, const Shape& right);
// Checks that `from` broadcasts to exactly `to`.
absl::Status CheckBroadcast(Builder& b, const Shape& from, const Shape& to);
// The element type that all of `x` have.
absl::StatusOr<DType> SharedDType(Operands x);

using DTypeSet = int;
inline constexpr DTypeSet kBools = 1, kIntegers = 2, kFloats = 4, kComplexes = 8;
inline constexpr DTypeSet kReals = kIntegers | kFloats, kNumbers = kReals | kComplexes;
// The same, which must be in that set.
absl::StatusOr<DType> SharedDType(Operands x, DTypeSet allowed);

}  // namespace kiln::ops

#endif  // KILN_COMPILER_IR_OPS_RULES_H_
