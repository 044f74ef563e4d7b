#include "compiler/ir/ops/formulas.h"

#include <numeric>

#include "absl/strings/match.h"

namespace kiln::ops {

Value Term::Beside(Value other) const {
  const double* number = std::get_if<double>(&term_);
  return number ? other.builder->Scalar(other.dtype(), *number) : std::get<Value>(term_);
}

Value Apply(Op op, Value x) { return x.builder->Add(op, {x}); }

Value Apply(Op op, Value x, Term y) { return x.builder->Add(op, {x, y.Beside(x)}); }

Value Select(Value condition, Value if_true, Term if_false) {
  return condition.builder->Add(Op::kSelect, {condition, if_true, if_false.Beside(if_true)});
}

Value Tuple(Operands elements) { return elements[0].builder->Add(Op::kMakeTuple, elements); }

Value Wide(Value x) { return IsHalf(x.dtype()) ? Cast(x, DType::kFloat32) : x; }

Value Count(Value x, const Dim& count) {
  if (count.is_constant()) return x.builder->Scalar(x.dtype(), count.constant());
  const DType dtype = x.dtype();
  return Cast(x.builder->Add(Op::kDimValue, {}, {{"value", Shape{count}}}), dtype);
}

Value Filled(Value like, Shape shape, double value) {
  return BroadcastTo(Term(value).Beside(like), std::move(shape));
}

Value Positions(Builder& b, const Shape& shape, int axis) {
  Shape column(shape.size() - axis, 1);
  column[0] = shape[axis];
  return b.Add(Op::kIota, {}, {{"shape", column}});
}

Value SliceAxis(Value x, int axis, const Dim& begin, const Dim& size, int64_t step) {
  if (!x.ok() || (begin == 0 && size == x.shape()[axis] && step == 1)) return x;
  Shape begins(x.rank(), 0), sizes = x.shape(), steps(x.rank(), 1);
  begins[axis] = begin;
  sizes[axis] = size;
  steps[axis] = step;
  return x.builder->Add(Op::kSlice, {x}, {{"begin", begins}, {"size", sizes}, {"step", steps}});
}

Value Pad(Value x, int axis, const Dim& head, const Dim& tail, double value) {
  if (!x.ok() || (head == 0 && tail == 0)) return x;
  const auto margin = [&](const Dim& size) {
    Shape shape = x.shape();
    shape[axis] = size;
    return Filled(x, std::move(shape), value);
  };
  std::vector<Value> pieces = {x};
  if (head != 0) pieces.insert(pieces.begin(), margin(head));
  if (tail != 0) pieces.push_back(margin(tail));
  return x.builder->Add(Op::kConcat, pieces, {{"axis", axis}});
}

Value ReplaceSlice(Value x, Value part, int axis, const Dim& begin, int64_t step) {
  if (!x.ok() || !part.ok()) return {x.builder};
  Builder& b = *x.builder;
  const Dim size = part.shape()[axis], end = begin + size, length = x.shape()[axis];
  if (step != 1) {
    const Value place = Positions(b, {size}, 0);
    return b.Add(Op::kScatter, {x, place * Count(place, step) + Count(place, begin), part},
                 {{"axis", axis}});
  }
  b.RequireAtMost(0, begin);
  b.RequireAtMost(end, length);
  // The first piece is there even if it is empty, to have the part's type checked.
  std::vector<Value> pieces = {SliceAxis(x, axis, 0, begin), part};
  if (end != length) pieces.push_back(SliceAxis(x, axis, end, length - end));
  return b.Add(Op::kConcat, pieces, {{"axis", axis}});
}

Value SwapWithLast(Value x, int axis) {
  if (axis >= x.rank() - 1) return x;
  Axes perm = AxisRange(0, x.rank());
  std::swap(perm[axis], perm.back());
  return x.builder->Add(Op::kTranspose, {x}, {{"perm", IntsAttribute(perm)}});
}

Axes AxisRange(int begin, int end) {
  Axes axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Dim ElementsAlong(Value x, const Axes& axes) {
  Dim count = 1;
  if (!x.ok()) return count;
  for (const int64_t axis : axes) count = count * x.node().shape()[axis];
  return count;
}

Value Reduce(Op op, Value x, const Axes& axes, bool keep_dims) {
  if (axes.empty()) return x;
  return x.builder->Add(op, {x}, {{"axis", IntsAttribute(axes)}, {"keep_dims", keep_dims}});
}

Value Sum(Value x, const Axes& axes, bool keep_dims) {
  return Reduce(Op::kReduceSum, x, axes, keep_dims);
}

Value Mean(Value x, const Axes& axes, bool keep_dims) {
  return Sum(x, axes, keep_dims) / Count(x, ElementsAlong(x, axes));
}

Value SumTo(Value x, const Shape& shape) {
  const int added = x.rank() - std::ssize(shape);
  Axes axes;
  for (int axis = 0; axis < x.rank() && added >= 0; ++axis) {
    if (axis < added || (shape[axis - added] == 1 && x.shape()[axis] != 1)) axes.push_back(axis);
  }
  return Reshape(Sum(x, axes, /*keep_dims=*/false), shape);
}

absl::StatusOr<int> ChannelAxis(Value x, const Attributes& attributes) {
  if (x.rank() < 2) return Invalid("needs an operand of rank 2 or more");
  const std::string& format = attributes.Text("format");
  for (const std::string_view first : {"NCHW", "NCDHW", "DefaultFormat"}) {
    if (absl::EqualsIgnoreCase(format, first)) return 1;
  }
  if (absl::EqualsIgnoreCase(format, "NHWC")) return x.rank() - 1;
  return Invalid("format must be NCHW, NCDHW or NHWC");
}

absl::StatusOr<Value> Along(Value x, int axis, Value vector) {
  if (!x.ok()) return x;
  ABSL_RETURN_IF_ERROR(CheckSameShape(*x.builder, vector.shape(), {x.shape()[axis]}));
  Shape column(x.rank() - axis, 1);
  column[0] = x.shape()[axis];
  return Reshape(vector, std::move(column));
}

absl::StatusOr<std::vector<Value>> Widened(Operands x) {
  std::vector<Value> wide;
  for (const Value operand : x) {
    ABSL_RETURN_IF_ERROR(SharedDType({operand}, kFloats).status());
    wide.push_back(wide.empty() ? Wide(operand) : Cast(operand, wide[0].dtype()));
  }
  return wide;
}

absl::StatusOr<Value> RoundOnce(Operands x, absl::FunctionRef<Value(Operands)> formula) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kFloats));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Value> wide, Widened(x));
  return Cast(formula(wide), dtype);
}

OpDef Composite(std::string_view name, Arity arity, FusionClass fusion, Expansion expand,
                std::vector<AttributeDef> attributes) {
  return {.name = name,
          .arity = arity,
          .attributes = std::move(attributes),
          .fusion = fusion,
          .expand = expand};
}

}  // namespace kiln::ops
