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

absl::StatusOr<int> SpatialRank(const Shape& image) {
  if (image.size() >= 3 && image.size() <= 5) return image.size() - 2;
  return Invalid("an image must have rank 3, 4 or 5, unlike ", ToString(image));
}

absl::StatusOr<std::vector<int64_t>> SpatialInts(const Attributes& attributes,
                                                 std::string_view name, int rank) {
  std::vector<int64_t> values = attributes.Ints(name);
  if (values.size() == 1) values = std::vector(rank, values[0]);
  if (values.size() == rank + 2 && values[0] == 1 && values[1] == 1) {
    values.erase(values.begin(), values.begin() + 2);
  }
  if (values.size() == rank && std::ranges::min(values) >= 1) return values;
  return Invalid(name, " must be a positive number for each of ", rank, " spatial axes");
}

absl::StatusOr<Shape> PadList(const Attributes& attributes, int rank) {
  const Shape& sizes = attributes.Dims("pad_list");
  if (sizes.size() == 1) return Shape(2 * rank, sizes[0]);
  if (sizes.size() == 2 * rank) return sizes;
  return Invalid("pad_list must have ", 2 * rank, " entries");
}

// Builder refuses negative constants by itself.
Type Sized(Builder& b, DType dtype, Shape shape) {
  for (const Dim& dim : shape) {
    if (!dim.is_constant() && !dim.IsProvablyNonNegative()) b.RequireAtMost(0, dim);
  }
  return Type::Of({dtype, std::move(shape)});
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
