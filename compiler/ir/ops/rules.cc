#include "compiler/ir/ops/rules.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/status/status_macros.h"

namespace kiln::ops {

OpDef Primitive(std::string_view name, Op op, Arity arity, FusionClass fusion, TypeRule infer,
                std::vector<AttributeDef> attributes, std::vector<std::string_view> aliases) {
  return {name, std::move(aliases), op, arity, std::move(attributes), fusion, false, nullptr,
          infer};
}

absl::StatusOr<int> NormalAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    return Invalid("axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

absl::StatusOr<std::vector<int64_t>> NormalAxes(std::vector<int64_t> axes, int rank) {
  // MindSpore lets a scalar stand for a vector of one element.
  const bool of_scalar = rank == 0 && axes.size() == 1 && (axes[0] == 0 || axes[0] == -1);
  if (axes.empty() || of_scalar) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (int64_t& axis : axes) {
    ABSL_ASSIGN_OR_RETURN(axis, NormalAxis(axis, rank));
  }
  std::ranges::sort(axes);
  const auto twice = std::ranges::adjacent_find(axes);
  if (twice != axes.end()) return Invalid("axis ", *twice, " is given twice");
  return axes;
}

bool NeverEqual(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a != b;
  return (a - b - 1).IsProvablyNonNegative() || (b - a - 1).IsProvablyNonNegative();
}

absl::Status CheckSameShape(Builder& b, const Shape& left, const Shape& right) {
  if (left == right) return absl::OkStatus();
  if (!std::ranges::equal(left, right, std::not_fn(NeverEqual))) {
    return Invalid("shapes ", ToString(left), " and ", ToString(right), " differ");
  }
  for (size_t i = 0; i < left.size(); ++i) b.RequireEqual(left[i], right[i]);
  return absl::OkStatus();
}

absl::StatusOr<Shape> BroadcastShapes(Builder& b, const Shape& left, const Shape& right) {
  const bool left_longer = left.size() >= right.size();
  Shape result = left_longer ? left : right;
  const Shape& other = left_longer ? right : left;
  for (size_t i = 0; i < other.size(); ++i) {
    Dim& dim = result[result.size() - other.size() + i];
    if (other[i] == 1 || other[i] == dim) continue;
    if (dim != 1 && NeverEqual(dim, other[i])) {
      return Invalid("shapes ", ToString(left), " and ", ToString(right), " do not broadcast");
    }
    dim = dim == 1 ? other[i] : b.RequireEqual(dim, other[i]);
  }
  return result;
}

absl::Status CheckBroadcast(Builder& b, const Shape& from, const Shape& to) {
  bool fits = from.size() <= to.size();
  for (size_t i = 0; fits && i < from.size(); ++i) {
    const Dim& dim = to[to.size() - from.size() + i];
    if (from[i] == 1 || from[i] == dim) continue;
    fits = !NeverEqual(from[i], dim);
    if (fits) b.RequireEqual(from[i], dim);
  }
  if (fits) return absl::OkStatus();
  return Invalid("shape ", ToString(from), " does not broadcast to ", ToString(to));
}

absl::StatusOr<DType> SharedDType(Operands x) {
  for (const Value operand : x) {
    if (operand.dtype() == x[0].dtype()) continue;
    return Invalid("element types ", Name(x[0].dtype()), " and ", Name(operand.dtype()), " differ");
  }
  return x[0].dtype();
}

absl::StatusOr<DType> SharedDType(Operands x, DTypeSet allowed) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x));
  const DTypeSet set = dtype == DType::kBool ? kBools
                       : IsInteger(dtype)    ? kIntegers
                       : IsFloat(dtype)      ? kFloats
                                             : kComplexes;
  if ((set & allowed) == 0) return Invalid("does not take ", Name(dtype));
  return dtype;
}

}  // namespace kiln::ops
