// Composites that take indices.

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

absl::StatusOr<Value> AsIndices(Value x) {
  if (!IsInteger(x.dtype())) return Invalid("indices are ", Name(x.dtype()), ", not integers");
  return Cast(x, DType::kInt64);
}

// An index outside the depth gives a row of the second value.
absl::StatusOr<Value> OneHot(Builder& b, Operands x, const Attributes& attributes) {
  if (attributes.Dims("depth").size() != 1) return Invalid("depth must be one size");
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalAxis(attributes.Int("axis"), x[0].rank() + 1));
  ABSL_ASSIGN_OR_RETURN(const Value indices, AsIndices(x[0]));
  Shape shape = x[0].shape();
  shape.insert(shape.begin() + axis, 1);
  const Value spread = Reshape(indices, shape);
  shape[axis] = attributes.Dims("depth")[0];
  return Select(Equal(spread, Positions(b, shape, axis)), Reshape(x[1], {}), Reshape(x[2], {}));
}

absl::StatusOr<Value> GatherNd(Builder& b, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const Value indices, AsIndices(x[1]));
  const Shape from = x[0].shape();
  Shape rows = x[1].shape();
  if (rows.empty() || !rows.back().is_constant() || rows.back().constant() > x[0].rank()) {
    return Invalid("the indices' last size must be a number, at most ", x[0].rank());
  }
  const int depth = rows.back().constant();
  rows.pop_back();
  Value flat = depth == 0 ? Filled(indices, rows, 0) : Value{&b};
  for (int axis = 0; axis < depth; ++axis) {
    const Value index = Reshape(SliceAxis(indices, rows.size(), axis, 1), rows);
    // Looking an index up among the axis's positions checks its range.
    const Value checked = b.Add(Op::kGather, {Positions(b, {from[axis]}, 0), index});
    flat = axis == 0 ? checked : flat * Count(flat, from[axis]) + checked;
  }
  Shape table(from.begin() + depth, from.end());
  table.insert(table.begin(), ElementsAlong(x[0], AxisRange(0, depth)));
  return b.Add(Op::kGather, {Reshape(x[0], table), flat});
}

// NumPy's take_along_axis, where the indices may be smaller than x along the other axes.
absl::StatusOr<Value> GatherD(Builder& b, Operands x, const Attributes& attributes) {
  const int rank = x[0].rank();
  if (x[1].rank() != rank) return Invalid("the indices must have rank ", rank);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalAxis(attributes.Int("axis"), rank));
  ABSL_ASSIGN_OR_RETURN(Value indices, AsIndices(x[1]));
  indices = Select(Less(indices, 0), indices + Count(indices, x[0].shape()[axis]), indices);
  Value table = x[0];
  for (int i = 0; i < rank; ++i) {
    if (i != axis) table = SliceAxis(table, i, 0, x[1].shape()[i]);
  }
  return SwapWithLast(b.Add(Op::kGather, {SwapWithLast(table, axis), SwapWithLast(indices, axis)},
                            {{"axis", rank - 1}, {"batch_dims", rank - 1}}),
                      axis);
}

}  // namespace

std::vector<OpDef> IndexingOps() {
  const std::vector<AttributeDef> one_hot = {{"depth", kDims, kRequired, 1}, {"axis", kInt, -1, 4}};
  return {
      Composite("OneHot", 3, FusionClass::kElementwise, OneHot, one_hot),
      {.name = "OneHotExt", .arity = 3, .attributes = one_hot, .fallback = true, .expand = OneHot},
      Composite("GatherNd", 2, FusionClass::kMovement, GatherNd),
      Composite("GatherD", 2, FusionClass::kMovement, GatherD, {{"axis", kInt, kRequired, 1}}),
  };
}

}  // namespace kiln::ops
