// Ops on Python's numbers and tuples, with which a model of unknown sizes computes its shapes.

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/frontend/sizes.h"
#include "compiler/ir/ops/rules.h"
#include "compiler/mindir/call.h"
#include "compiler/mindir/item.h"
#include "compiler/mindir/rules.h"

namespace kiln::mindir {
namespace {

Item Number(Value value) { return Item::Data{.value = value, .is_number = true}; }

Item SizesAsTensor(Value tensor, DType dtype, std::vector<Dim> sizes) {
  const Value converted = Cast(tensor, dtype);
  if (dtype != DType::kInt64 && dtype != DType::kInt32) return converted;
  return Item::Data{.value = converted, .sizes = std::move(sizes)};
}

Item ReadShape(Call& call) { return Item::Sizes(call.x(0).shape()); }
Item ReadRank(Call& call) { return Item::Size(call.x(0).rank()); }
Item ReadSize(Call& call) { return Item::Size(ElementCount(call.x(0).shape())); }

Item ReadTensorShape(Call& call) {
  const Shape shape = call.x(0).shape();
  return SizesAsTensor(SizeVector(call.b(), shape), DType::kInt64, shape);
}

Item ReadTupleToTensor(Call& call) {
  const std::vector<Dim> sizes = call.Sizes("tuple");
  return SizesAsTensor(SizeVector(call.b(), sizes), call.Dtype("dtype", DType::kInt64), sizes);
}

Item ReadScalarToTensor(Call& call) {
  const DType dtype = call.Dtype("dtype", DType::kFloat32);
  const Dim* size = call.item(0).size();
  return size ? SizesAsTensor(call.x(0), dtype, {*size}) : Cast(call.x(0), dtype);
}

Item ReadTensorToScalar(Call& call) {
  const std::optional<std::vector<Dim>> sizes = call.item(0).AsSizes();
  if (sizes && sizes->size() == 1) return Item::Size(sizes->front());
  return Number(call.Add("Reshape", {call.x(0)}, {{"shape", Shape()}}));
}

Item ReadTensorToTuple(Call& call) { return Item::Sizes(call.Sizes("tensor")); }
Item ReadFirst(Call& call) { return call.item(0); }

Item ReadCast(Call& call) {
  const Value converted = call.Add("Cast", {call.x(0)});
  const std::optional<std::vector<Dim>> sizes = call.item(0).AsSizes();
  return sizes ? SizesAsTensor(converted, converted.dtype(), *sizes) : converted;
}

std::optional<Dim> Fold(Op op, const Dim& a, const Dim& b) {
  if (op == Op::kAdd) return a + b;
  if (op == Op::kSub) return a - b;
  if (op == Op::kMul) return a * b;
  if (op == Op::kFloorDiv) return FloorDiv(a, b);
  if (op == Op::kFloorMod) return a - FloorDiv(a, b) * b;
  return std::nullopt;
}

template <Op kOp>
Item ReadArithmetic(Call& call) {
  const Dim *a = call.item(0).size(), *b = call.item(1).size();
  if (const std::optional<Dim> size = a && b ? Fold(kOp, *a, *b) : std::nullopt) {
    return size->is_valid() ? Item::Size(*size) : call.b().Fail("a size overflows 64 bits");
  }
  const DType dtype = call.declared_dtype().value_or(DType::kFloat32);
  return Number(call.b().Add(kOp, {Cast(call.x(0), dtype), Cast(call.x(1), dtype)}));
}

Item ReadNegation(Call& call) {
  const Dim* size = call.item(0).size();
  return size ? Item::Size(0 - *size) : Number(call.Add("Neg", {call.x(0)}));
}

// An undecided condition is unreadable, which matters only if a Switch asks for it.
Item Decide(bool is_true, bool is_false) {
  return is_true || is_false ? Item::Bool(is_true) : Item::Mark::kUnreadable;
}

Item ReadEqual(Call& call) {
  const auto left = call.item(0).AsSizes(), right = call.item(1).AsSizes();
  if (!left || !right) return Item::Mark::kUnreadable;
  return Decide(left == right, !std::ranges::equal(*left, *right, std::not_fn(ops::NeverEqual)));
}

// Whether operand `kSmall`, plus the margin, is at most the other.
template <int kSmall, int kMargin>
Item ReadOrder(Call& call) {
  const Dim *small = call.item(kSmall).size(), *large = call.item(1 - kSmall).size();
  if (small == nullptr || large == nullptr) return Item::Mark::kUnreadable;
  const Dim room = *large - *small - kMargin;
  return Decide(room.IsProvablyNonNegative(), (-1 - room).IsProvablyNonNegative());
}

Item ReadNot(Call& call) {
  const bool* truth = call.item(0).truth();
  return truth ? Item::Bool(!*truth) : Item::Mark::kUnreadable;
}

Item ReadMessage(Call& call) {
  call.item(call.items().size());
  return Item::Mark::kUnreadable;
}

Item ReadRaise(Call& call) { return call.b().Fail("the model raises an exception at these sizes"); }

Shape AxesUpTo(size_t rank) {
  std::vector<int64_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return {axes.begin(), axes.end()};
}

// The axes of `whole`, but for its last `kept`, along which `part` is broadcast.
Item BroadcastAxes(const Shape& part, const Shape& whole, int64_t kept) {
  Shape axes;
  const int64_t missing = std::ssize(whole) - std::ssize(part);
  for (int64_t axis = 0; axis < std::ssize(whole) - std::max<int64_t>(kept, 0); ++axis) {
    if (axis < missing || (part[axis - missing] == 1 && whole[axis] != 1)) axes.push_back(axis);
  }
  return Item::Sizes(axes);
}

Item BroadcastGradientAxes(Call& call, const Item& ignored_axes) {
  const Shape left = call.x(0).shape(), right = call.x(1).shape();
  const absl::StatusOr<Shape> whole = ops::BroadcastShapes(call.b(), left, right);
  if (!whole.ok()) return call.b().Fail(whole.status().message());
  if (ignored_axes.AsReal() != 0) return call.b().Fail("it must not skip axes");
  return Item::Tuple({BroadcastAxes(left, *whole, 0), BroadcastAxes(right, *whole, 0)});
}

// The shape of a reduction that keeps its dimensions, and the multiples that undo it.
Item ReducedShape(Call& call, const Item& skip_mode) {
  Shape kept = call.x(0).shape(), multiples(kept.size(), 1);
  const std::optional<Shape> given = call.item(1).AsSizes();
  if (!given || !std::ranges::all_of(*given, &Dim::is_constant)) {
    return call.b().Fail("its axes must be constants");
  }
  if (!given->empty() || skip_mode.AsReal() != 1) {
    const auto axes = ops::NormalAxes(Attributes{{"axis", *given}}.Ints("axis"), kept.size());
    if (!axes.ok()) return call.b().Fail(axes.status().message());
    for (const int64_t axis : *axes) std::swap(kept[axis], multiples[axis]);
  }
  return Item::Tuple({Item::Sizes(kept), Item::Sizes(multiples)});
}

Item ElementTotal(Call& call, const Item&) {
  return Item::Sizes(Shape{ElementCount(call.x(0).shape())});
}

Shape LastTwoSwapped(Shape shape) {
  if (shape.size() >= 2) std::swap(shape.end()[-1], shape.end()[-2]);
  return shape;
}

Item MatrixTransposition(Call& call, const Item&) {
  return Item::Sizes(LastTwoSwapped(AxesUpTo(call.x(0).rank())));
}

// For the gradient of x @ w: the shapes in which the two products take w, x, w transposed and dy
// twice, and an order for the axes of dy.
Item ProductGradientShapes(Call& call, const Item&) {
  const Shape x = call.x(0).shape(), w = call.x(1).shape(), dy = call.x(2).shape();
  if (w.size() < 2 || dy.size() < 2 || x.size() < std::min<size_t>(w.size(), 3)) {
    return call.b().Fail("the gradient of this product is supported only for known sizes");
  }
  const auto rows = [&](const Shape& shape) {
    const Dim count = ElementCount({shape.begin(), shape.end() - 1});
    return Item::Sizes(w.size() == 2 ? Shape{count, shape.back()} : shape);
  };
  return Item::Tuple({Item::Sizes(w), rows(x), Item::Sizes(LastTwoSwapped(w)), Item::Sizes(dy),
                      rows(dy), Item::Sizes(AxesUpTo(dy.size()))});
}

// From (x, w, dx, dw), the batch axes over which each gradient is still to be summed.
Item ProductGradientAxes(Call& call, const Item&) {
  return Item::Tuple({BroadcastAxes(call.x(0).shape(), call.x(2).shape(), 2),
                      BroadcastAxes(call.x(1).shape(), call.x(3).shape(), 2)});
}

struct ShapeFunction {
  std::string_view name;
  Item (*compute)(Call&, const Item& setting);
};

constexpr ShapeFunction kShapeFunctions[] = {
    {"ShapeCalc_BroadcastGradientArgs", BroadcastGradientAxes},
    {"ShapeCalc_ReduceShape", ReducedShape},
    {"ShapeCalc_g_dyn_size", ElementTotal},
    {"ShapeCalc_g_matmul_ext_bprop_bc_shapecalc", ProductGradientAxes},
    {"ShapeCalc_g_matmul_ext_bprop_shapecalc", ProductGradientShapes},
    {"ShapeCalc_g_matmul_ext_transpose_perm_shapecalc", MatrixTransposition},
};

Item ReadShapeCalc(Call& call) {
  const Item functor = call.Take("functor");
  const Item::Group* bound = functor.group();
  for (const auto& [name, compute] : kShapeFunctions) {
    if (bound && bound->function == name && bound->elements.size() == 1) {
      return compute(call, bound->elements[0]);
    }
  }
  return call.b().Fail("its function of shapes is not supported");
}

}  // namespace

bool HasShapeFunction(std::string_view name) {
  return std::ranges::count(kShapeFunctions, name, &ShapeFunction::name) != 0;
}

std::vector<Rule> ScalarRules() {
  return {
      {"Shape", "", ReadShape},
      {"Rank", "", ReadRank},
      {"Size", "", ReadSize},
      {"TensorShape", "", ReadTensorShape},
      {"DynamicShape", "", ReadTensorShape},
      {"ShapeCalc", "", ReadShapeCalc},
      {"Cast", "", ReadCast},
      {"TupleToTensor", "tuple dtype", ReadTupleToTensor},
      {"ListToTensor", "tuple dtype", ReadTupleToTensor},
      {"ScalarToTensor", "_ dtype", ReadScalarToTensor},
      {"TensorToScalar", "", ReadTensorToScalar},
      {"TensorToTuple", "tensor", ReadTensorToTuple},
      {"ListToTuple", "", ReadFirst},
      {"TupleToList", "", ReadFirst},
      {"ScalarAdd", "", ReadArithmetic<Op::kAdd>},
      {"ScalarSub", "", ReadArithmetic<Op::kSub>},
      {"ScalarMul", "", ReadArithmetic<Op::kMul>},
      {"ScalarDiv", "", ReadArithmetic<Op::kDiv>},
      {"ScalarFloorDiv", "", ReadArithmetic<Op::kFloorDiv>},
      {"ScalarMod", "", ReadArithmetic<Op::kFloorMod>},
      {"ScalarPow", "", ReadArithmetic<Op::kPow>},
      {"ScalarUsub", "", ReadNegation},
      {"ScalarEq", "", ReadEqual},
      {"tuple_equal", "", ReadEqual},
      {"ScalarLe", "", ReadOrder<0, 0>},
      {"ScalarLt", "", ReadOrder<0, 1>},
      {"ScalarGe", "", ReadOrder<1, 0>},
      {"ScalarGt", "", ReadOrder<1, 1>},
      {"BoolNot", "", ReadNot},
      {"JoinedStr", "", ReadMessage},
      {"raise", "", ReadRaise},
  };
}

}  // namespace kiln::mindir
