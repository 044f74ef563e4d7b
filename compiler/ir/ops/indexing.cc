// Composites that take indices.

#include <string>
#include <vector>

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

Value FromEnd(Value indices, const Dim& size) {
  return Select(Less(indices, 0), indices + Count(indices, size), indices);
}

absl::StatusOr<Value> WrapIndices(Builder&, Operands x, const Attributes& attributes) {
  if (attributes.Dims("size").size() != 1) return Invalid("size must be one size");
  ABSL_ASSIGN_OR_RETURN(const Value indices, AsIndices(x[0]));
  return FromEnd(indices, attributes.Dims("size")[0]);
}

// x with the axes after its batch merged into one, and a position on that axis for each row of
// coordinates.
struct Rows {
  Value table;
  Value positions;
};

absl::StatusOr<Rows> FindRows(Builder& b, Value x, Value coordinates, bool from_end,
                              int batch = 0) {
  ABSL_ASSIGN_OR_RETURN(const Value indices, AsIndices(coordinates));
  const Shape whole = x.shape(), from(whole.begin() + batch, whole.end());
  Shape rows = coordinates.shape();
  if (rows.empty() || !rows.back().is_constant() || rows.back().constant() > std::ssize(from)) {
    return Invalid("the indices' last size must be a number, at most ", from.size());
  }
  const int depth = rows.back().constant();
  rows.pop_back();
  Value flat = depth == 0 ? Filled(indices, rows, 0) : Value{&b};
  for (int axis = 0; axis < depth; ++axis) {
    Value index = Reshape(SliceAxis(indices, rows.size(), axis, 1), rows);
    if (from_end) index = FromEnd(index, from[axis]);
    // Looking an index up among the axis's positions checks its range.
    const Value checked = b.Add(Op::kGather, {Positions(b, {from[axis]}, 0), index});
    flat = axis == 0 ? checked : flat * Count(flat, from[axis]) + checked;
  }
  Shape table(from.begin() + depth, from.end());
  table.insert(table.begin(), ElementsAlong(x, AxisRange(batch, batch + depth)));
  table.insert(table.begin(), whole.begin(), whole.begin() + batch);
  return Rows{Reshape(x, table), flat};
}

absl::StatusOr<Value> GatherNd(Builder& b, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const Rows rows, FindRows(b, x[0], x[1], /*from_end=*/false));
  return b.Add(Op::kGather, {rows.table, rows.positions});
}

absl::StatusOr<Value> TensorGather(Builder& b, Operands x, const Attributes& attributes) {
  const int64_t batch = attributes.Int("batch_dims");
  if (batch < 0 || batch > x[0].rank()) return Invalid("batch_dims must be from 0 to the rank");
  ABSL_ASSIGN_OR_RETURN(const Rows rows,
                        FindRows(b, x[0], x[1], attributes.Bool("from_end"), batch));
  return b.Add(Op::kGather, {rows.table, rows.positions}, {{"axis", batch}, {"batch_dims", batch}});
}

// The primitive, and also the mean of each element and its updates. Integers round down.
Value Scatter(Value x, Value indices, Value updates, Attributes attributes) {
  Builder& b = *x.builder;
  if (attributes.Text("reduction") != "mean")
    return b.Add(Op::kScatter, {x, indices, updates}, attributes);
  attributes.Set("reduction", "add");
  const bool exact = IsInteger(x.dtype());
  const auto widen = [](Value v) {
    if (!IsInteger(v.dtype())) return Wide(v);
    return Cast(v, IsSigned(v.dtype()) ? DType::kInt64 : DType::kUint64);
  };
  const Value sums = b.Add(Op::kScatter, {widen(x), indices, widen(updates)}, attributes);
  const Value counts =
      b.Add(Op::kScatter, {Filled(sums, x.shape(), 1), indices, Filled(sums, updates.shape(), 1)},
            attributes);
  return Cast(Apply(exact ? Op::kFloorDiv : Op::kDiv, sums, counts), x.dtype());
}

// The ops whose names end in Add have no attribute for it.
std::string ReductionOf(const Attributes& attributes) {
  return attributes.Find("reduction") ? attributes.Text("reduction") : "add";
}

absl::StatusOr<Value> ScatterAdd(Builder& b, Operands x, const Attributes& attributes) {
  return b.Add(Op::kScatter, x,
               {{"axis", attributes.Int("axis")},
                {"batch_dims", attributes.Int("batch_dims")},
                {"reduction", "add"}});
}

absl::StatusOr<Value> TensorScatter(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Rows rows, FindRows(b, x[0], x[1], attributes.Bool("from_end")));
  return Reshape(
      Scatter(rows.table, rows.positions, x[2], {{"reduction", ReductionOf(attributes)}}),
      x[0].shape());
}

// What has a negative id is left out.
absl::StatusOr<Value> UnsortedSegmentSum(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Value ids, AsIndices(x[1]));
  Shape result = attributes.Dims("num_segments"), spread = x[1].shape();
  if (result.size() != 1) return Invalid("num_segments must be one size");
  const Shape from = x[0].shape();
  if (spread.size() > from.size()) return Invalid("the ids' rank is above ", from.size());
  result.insert(result.end(), from.begin() + spread.size(), from.end());
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, spread, {from.begin(), from.begin() + spread.size()}));
  spread.resize(from.size(), 1);
  const Value kept = Select(Greater(Reshape(ids, spread), -1), x[0], 0);
  return b.Add("ScatterAdd", {Filled(x[0], result, 0), Maximum(ids, 0), kept});
}

// Indices that pick single elements along one axis, as in NumPy's take_along_axis. They may be
// smaller than the table along the other axes.
struct Picks {
  int axis;
  // With that axis last.
  Value indices;
  Attributes last_axis;
};

absl::StatusOr<Picks> ReadPicks(Value table, Value given, const Attributes& attributes) {
  const int rank = table.rank();
  if (given.rank() != rank) return Invalid("the indices must have rank ", rank);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalAxis(attributes.Int("axis"), rank));
  ABSL_ASSIGN_OR_RETURN(const Value indices, AsIndices(given));
  return Picks{axis,
               SwapWithLast(FromEnd(indices, table.shape()[axis]), axis),
               {{"axis", rank - 1}, {"batch_dims", rank - 1}}};
}

// The start of x that has the sizes of `shape` on every axis but `whole`.
Value Corner(Value x, const Shape& shape, int whole = -1) {
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (i != whole) x = SliceAxis(x, i, 0, shape[i]);
  }
  return x;
}

absl::StatusOr<Value> GatherD(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Picks picks, ReadPicks(x[0], x[1], attributes));
  const Value table = SwapWithLast(Corner(x[0], x[1].shape(), picks.axis), picks.axis);
  return SwapWithLast(b.Add(Op::kGather, {table, picks.indices}, picks.last_axis), picks.axis);
}

absl::StatusOr<Value> ScatterElements(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(Picks picks, ReadPicks(x[0], x[1], attributes));
  if (x[2].rank() != x[0].rank()) return Invalid("the updates must have rank ", x[0].rank());
  picks.last_axis.Set("reduction", ReductionOf(attributes));
  const Value table = SwapWithLast(Corner(x[0], x[1].shape(), picks.axis), picks.axis);
  const Value updates = SwapWithLast(Corner(x[2], x[1].shape()), picks.axis);
  Value result = SwapWithLast(Scatter(table, picks.indices, updates, picks.last_axis), picks.axis);
  // Puts back, axis by axis, what the indices do not reach.
  for (int axis = 0; axis < x[0].rank() && result.ok(); ++axis) {
    if (result.shape()[axis] == x[0].shape()[axis]) continue;
    result = ReplaceSlice(Corner(x[0], result.shape(), axis), result, axis, 0);
  }
  return result;
}

absl::StatusOr<Value> GatherDGrad(Builder& b, Operands x, const Attributes& attributes) {
  return ScatterElements(b, {Filled(x[2], x[0].shape(), 0), x[1], x[2]}, attributes);
}

}  // namespace

std::vector<OpDef> IndexingOps() {
  const std::vector<AttributeDef> one_hot = {{"depth", kDims, kRequired, 1}, {"axis", kInt, -1, 4}};
  using enum FusionClass;
  const AttributeDef axis = {"axis", kInt, 0}, reduction = {"reduction", kText, "overwrite"};
  const AttributeDef from_end = {"from_end", kBool, false};
  return {
      Composite("ScatterAdd", 3, kMovement, ScatterAdd, {axis, {"batch_dims", kInt, 0}}),
      Composite("TensorScatter", 3, kMovement, TensorScatter, {reduction, from_end}),
      Composite("TensorScatterAdd", 3, kMovement, TensorScatter, {from_end}),
      Composite("ScatterElements", 3, kMovement, ScatterElements, {axis, reduction}),
      Composite("ScatterAddD", 3, kMovement, ScatterElements, {axis}),
      Composite("GatherDGradV2", 3, kMovement, GatherDGrad, {{"axis", kInt, kRequired, 1}}),
      Composite("UnsortedSegmentSum", 2, kMovement, UnsortedSegmentSum,
                {{"num_segments", kDims, kRequired, 2}}),
      Composite("OneHot", 3, kElementwise, OneHot, one_hot),
      {.name = "OneHotExt", .arity = 3, .attributes = one_hot, .fallback = true, .expand = OneHot},
      Composite("GatherNd", 2, kMovement, GatherNd),
      Composite("TensorGather", 2, kMovement, TensorGather, {{"batch_dims", kInt, 0}, from_end}),
      Composite("WrapIndices", 1, kElementwise, WrapIndices, {{"size", kDims}}),
      Composite("GatherD", 2, kMovement, GatherD, {{"axis", kInt, kRequired, 1}}),
  };
}

}  // namespace kiln::ops
