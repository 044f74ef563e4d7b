// The shorthands of builder.h.

#include <utility>

#include "compiler/ir/builder.h"

namespace kiln {
namespace {

Value Like(Value x, double number) { return x.builder->Scalar(x.dtype(), number); }

Value WithShape(Op op, Value x, Shape shape) {
  if (x.node().type.is_tensor() && x.node().shape() == shape) return x;
  Attributes attributes;
  attributes.Set("shape", std::move(shape));
  return x.builder->Add(op, {x}, std::move(attributes));
}

}  // namespace

Value operator-(Value a) { return a.builder->Add(Op::kNeg, {a}); }
Value operator+(Value a, Value b) { return a.builder->Add(Op::kAdd, {a, b}); }
Value operator-(Value a, Value b) { return a.builder->Add(Op::kSub, {a, b}); }
Value operator*(Value a, Value b) { return a.builder->Add(Op::kMul, {a, b}); }
Value operator/(Value a, Value b) { return a.builder->Add(Op::kDiv, {a, b}); }
Value operator+(Value a, double b) { return a + Like(a, b); }
Value operator-(Value a, double b) { return a - Like(a, b); }
Value operator*(Value a, double b) { return a * Like(a, b); }
Value operator/(Value a, double b) { return a / Like(a, b); }
Value operator+(double a, Value b) { return Like(b, a) + b; }
Value operator-(double a, Value b) { return Like(b, a) - b; }
Value operator*(double a, Value b) { return Like(b, a) * b; }
Value operator/(double a, Value b) { return Like(b, a) / b; }

Value Cast(Value x, DType dtype) {
  if (x.node().type.is_tensor() && x.dtype() == dtype) return x;
  return x.builder->Add(Op::kCast, {x}, {{"dst_type", DTypeAttribute(dtype)}});
}

Value Reshape(Value x, Shape shape) { return WithShape(Op::kReshape, x, std::move(shape)); }

Value BroadcastTo(Value x, Shape shape) { return WithShape(Op::kBroadcastTo, x, std::move(shape)); }

Value Element(Value tuple, int64_t index) {
  const Node& node = tuple.node();
  if (node.op == Op::kMakeTuple && index >= 0 && index < std::ssize(node.operands)) {
    return {tuple.builder, node.operands[index]};
  }
  return tuple.builder->Add(Op::kTupleGetItem, {tuple}, {{"index", index}});
}

}  // namespace kiln
