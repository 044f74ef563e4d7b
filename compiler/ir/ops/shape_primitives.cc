// Views, data movement, reductions and the matrix product.

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/rules.h"

namespace kiln::ops {
namespace {

absl::StatusOr<Type> IotaType(Builder& b, Operands, Attributes& attributes) {
  const Shape shape = attributes.Dims("shape");
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, NormalAxis(attributes.Int("axis"), shape.size()));
  attributes.Set("axis", axis);
  return Sized(b, DType::kInt64, shape);
}

absl::StatusOr<Type> DimValueType(Builder&, Operands, Attributes& attributes) {
  if (attributes.Dims("value").size() != 1) return Invalid("value must be one size");
  return Type::Of({DType::kInt64});
}

absl::StatusOr<Type> PlaceholderType(Builder& b, Operands, Attributes& attributes) {
  return Sized(b, attributes.Dtype("dtype"), attributes.Dims("shape"));
}

absl::StatusOr<Type> ReshapeType(Builder& b, Operands x, Attributes& attributes) {
  Shape shape = attributes.Dims("shape");
  if (shape.size() > kMaxRank) return Type::Of({x[0].dtype(), shape});
  const Dim elements = x[0].node().type.tensor.elements();
  const auto mismatch = [&] {
    return Invalid("cannot reshape ", ToString(x[0].shape()), " to ",
                   ToString(attributes.Dims("shape")));
  };
  if (const auto open = std::ranges::find(shape, Dim(-1)); open != shape.end()) {
    *open = 1;
    const Dim known = ElementCount(shape);
    if (known == 0 || std::ranges::count(shape, Dim(-1)) > 0) return mismatch();
    *open = FloorDiv(elements, known);
  }
  const Dim count = ElementCount(shape);
  if (NeverEqual(elements, count)) return mismatch();
  b.RequireEqual(elements, count);
  attributes.Set("shape", shape);
  return Sized(b, x[0].dtype(), std::move(shape));
}

absl::StatusOr<Type> TransposeType(Builder&, Operands x, Attributes& attributes) {
  std::vector<int64_t> perm = attributes.Ints("perm");
  const int rank = x[0].rank();
  if (std::ssize(perm) != rank) return Invalid("perm must have ", rank, " entries");
  ABSL_RETURN_IF_ERROR(NormalAxes(perm, rank).status());
  Shape shape;
  for (int64_t& axis : perm) shape.push_back(x[0].node().shape()[axis = (axis + rank) % rank]);
  attributes.Set("perm", IntsAttribute(perm));
  return Type::Of({x[0].dtype(), std::move(shape)});
}

absl::StatusOr<Type> BroadcastToType(Builder& b, Operands x, Attributes& attributes) {
  const Shape& from = x[0].node().shape();
  Shape shape = attributes.Dims("shape");
  for (size_t i = 1; i <= std::min(from.size(), shape.size()); ++i) {
    if (Dim& dim = shape[shape.size() - i]; dim == -1) dim = from[from.size() - i];
  }
  ABSL_RETURN_IF_ERROR(CheckBroadcast(b, from, shape));
  attributes.Set("shape", shape);
  return Sized(b, x[0].dtype(), std::move(shape));
}

absl::StatusOr<Type> SliceType(Builder& b, Operands x, Attributes& attributes) {
  const Shape& from = x[0].node().shape();
  if (attributes.Dims("step").empty()) attributes.Set("step", Shape(from.size(), 1));
  const Shape &begin = attributes.Dims("begin"), &step = attributes.Dims("step");
  Shape size = attributes.Dims("size");
  if (begin.size() != from.size() || size.size() != from.size() || step.size() != from.size()) {
    return Invalid("begin, size and step must have ", from.size(), " entries each");
  }
  for (size_t i = 0; i < from.size(); ++i) {
    if (step[i] == 0) return Invalid("a step is zero");
    if (size[i] == -1 && step[i] == 1) size[i] = from[i] - begin[i];
    if (size[i] == 0) continue;
    Dim lowest = begin[i], highest = begin[i] + (size[i] - 1) * step[i];
    if (step[i].constant() < 0) std::swap(lowest, highest);
    if ((-1 - lowest).IsProvablyNonNegative() || (highest - from[i]).IsProvablyNonNegative()) {
      return Invalid("positions ", lowest, " to ", highest, " are outside axis ", i, " of ",
                     ToString(from));
    }
    b.RequireAtMost(0, lowest);
    b.RequireAtMost(highest + 1, from[i]);
  }
  attributes.Set("size", size);
  return Sized(b, x[0].dtype(), std::move(size));
}

absl::StatusOr<Type> ConcatType(Builder& b, Operands x, Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x));
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, NormalAxis(attributes.Int("axis"), x[0].rank()));
  attributes.Set("axis", axis);
  Shape shape = x[0].shape();
  for (const Value piece : x.subspan(1)) {
    const Shape& other = piece.node().shape();
    bool fits = other.size() == shape.size();
    for (int i = 0; fits && i < std::ssize(shape); ++i) {
      fits = i == axis || !NeverEqual(shape[i], other[i]);
      if (fits) shape[i] = i == axis ? shape[i] + other[i] : b.RequireEqual(shape[i], other[i]);
    }
    if (!fits) {
      return Invalid("cannot join ", ToString(x[0].shape()), " and ", ToString(other),
                     " along axis ", axis);
    }
  }
  return Type::Of({dtype, std::move(shape)});
}

absl::StatusOr<Type> GatherType(Builder& b, Operands x, Attributes& attributes) {
  if (!IsInteger(x[1].dtype()))
    return Invalid("indices are ", Name(x[1].dtype()), ", not integers");
  const Shape &from = x[0].node().shape(), &indices = x[1].node().shape();
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, NormalAxis(attributes.Int("axis"), x[0].rank()));
  int64_t batch = attributes.Int("batch_dims");
  if (batch < 0) batch += x[1].rank();
  if (batch < 0 || batch > axis || batch > x[1].rank()) {
    return Invalid("batch_dims must be at most the axis and the indices' rank");
  }
  attributes.Set("axis", axis);
  attributes.Set("batch_dims", batch);
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, {from.begin(), from.begin() + batch},
                                      {indices.begin(), indices.begin() + batch}));
  Shape shape(from.begin(), from.begin() + axis);
  shape.insert(shape.end(), indices.begin() + batch, indices.end());
  shape.insert(shape.end(), from.begin() + axis + 1, from.end());
  return Type::Of({x[0].dtype(), std::move(shape)});
}

absl::StatusOr<Type> ScatterType(Builder& b, Operands x, Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType({x[0], x[2]}, kReals | kBools));
  constexpr std::string_view kReductions[] = {"overwrite", "add", "mul", "max", "min"};
  const std::string reduction = attributes.Text("reduction");
  if (std::ranges::count(kReductions, reduction) == 0) {
    return Invalid("reduction must be overwrite, add, mul, max or min");
  }
  if (dtype == DType::kBool && reduction == "add") attributes.Set("reduction", "max");
  if (dtype == DType::kBool && reduction == "mul") attributes.Set("reduction", "min");
  ABSL_ASSIGN_OR_RETURN(const Type gathered, GatherType(b, x, attributes));
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, x[2].shape(), gathered.tensor.shape));
  return x[0].node().type;
}

absl::StatusOr<Type> CumSumType(Builder&, Operands x, Attributes& attributes) {
  ABSL_RETURN_IF_ERROR(SharedDType(x, kNumbers).status());
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, NormalAxis(attributes.Int("axis"), x[0].rank()));
  attributes.Set("axis", axis);
  return x[0].node().type;
}

template <DTypeSet kAllowed>
absl::StatusOr<Type> ReductionType(Builder&, Operands x, Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kAllowed));
  if (attributes.Find("skip_mode") && attributes.Bool("skip_mode")) {
    if (attributes.Dims("axis").empty()) return x[0].node().type;
    attributes.Set("skip_mode", false);
  }
  ABSL_ASSIGN_OR_RETURN(const auto axes, NormalAxes(attributes.Ints("axis"), x[0].rank()));
  attributes.Set("axis", IntsAttribute(axes));
  Shape shape;
  for (int i = 0; i < x[0].rank(); ++i) {
    if (!std::ranges::binary_search(axes, i)) {
      shape.push_back(x[0].node().shape()[i]);
    } else if (attributes.Bool("keep_dims")) {
      shape.push_back(1);
    }
  }
  return Type::Of({dtype, std::move(shape)});
}

absl::StatusOr<Type> MatMulType(Builder& b, Operands x, Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kFloats));
  if (x[0].rank() < 2 || x[1].rank() < 2) return Invalid("operands must have rank 2 or more");
  Shape left = x[0].shape(), right = x[1].shape();
  if (attributes.Bool("transpose_a")) std::swap(left.end()[-1], left.end()[-2]);
  if (attributes.Bool("transpose_b")) std::swap(right.end()[-1], right.end()[-2]);
  if (NeverEqual(left.back(), right.end()[-2])) {
    return Invalid("cannot multiply ", ToString(left), " by ", ToString(right));
  }
  b.RequireEqual(left.back(), right.end()[-2]);
  ABSL_ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(b, {left.begin(), left.end() - 2},
                                                     {right.begin(), right.end() - 2}));
  shape.insert(shape.end(), {left.end()[-2], right.back()});
  return Type::Of({dtype, std::move(shape)});
}

}  // namespace

std::vector<OpDef> ShapePrimitives() {
  using enum FusionClass;
  const AttributeDef shape = {"shape", kDims, kRequired, 1};
  const AttributeDef axes = {"axis", kInts, Shape(), 1}, keep_dims = {"keep_dims", kBool, false, 2};
  return {
      Primitive("Iota", Op::kIota, 0, kLeaf, IotaType, {{"shape", kDims}, {"axis", kInt, 0}}),
      Primitive("DimValue", Op::kDimValue, 0, kLeaf, DimValueType, {{"value", kDims}}),
      Primitive("Placeholder", Op::kPlaceholder, 0, kLeaf, PlaceholderType,
                {{"shape", kDims}, {"dtype", kDType}}),
      Primitive("Reshape", Op::kReshape, 1, kView, ReshapeType, {shape}),
      Primitive("Transpose", Op::kTranspose, 1, kView, TransposeType,
                {{"perm", kInts, kRequired, 1}}, {"TransposeView"}),
      Primitive("BroadcastTo", Op::kBroadcastTo, 1, kView, BroadcastToType, {shape},
                {"BroadcastToView"}),
      Primitive("Slice", Op::kSlice, 1, kView, SliceType,
                {{"begin", kDims, kRequired, 1},
                 {"size", kDims, kRequired, 2},
                 {"step", kInts, Shape()}}),
      Primitive("Concat", Op::kConcat, {1, Arity::kAny}, kMovement, ConcatType,
                {{"axis", kInt, 0, 1}}),
      Primitive("Gather", Op::kGather, 2, kMovement, GatherType,
                {{"axis", kInt, 0, 2}, {"batch_dims", kInt, 0, 3}}, {"GatherV2"}),
      Primitive("Scatter", Op::kScatter, 3, kMovement, ScatterType,
                {{"axis", kInt, 0}, {"batch_dims", kInt, 0}, {"reduction", kText, "overwrite"}}),
      Primitive(
          "CumSum", Op::kCumSum, 1, kMovement, CumSumType,
          {{"axis", kInt, 0, 1}, {"exclusive", kBool, false, 2}, {"reverse", kBool, false, 3}}),
      Primitive("ReduceSum", Op::kReduceSum, 1, kReduction, ReductionType<kNumbers>,
                {axes, keep_dims, {"skip_mode", kBool, false, 3}}),
      Primitive("ReduceProd", Op::kReduceProd, 1, kReduction, ReductionType<kReals>,
                {axes, keep_dims}),
      Primitive("ReduceMax", Op::kReduceMax, 1, kReduction, ReductionType<kReals | kBools>,
                {axes, keep_dims}),
      Primitive("ReduceMin", Op::kReduceMin, 1, kReduction, ReductionType<kReals | kBools>,
                {axes, keep_dims}),
      Primitive("MatMul", Op::kMatMul, 2, kLibrary, MatMulType,
                {{"transpose_a", kBool, false, 2}, {"transpose_b", kBool, false, 3}},
                {"BatchMatMul"}),
  };
}

}  // namespace kiln::ops
