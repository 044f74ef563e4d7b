#include "compiler/schedule/legalize.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/ops/pooling.h"
#include "compiler/ir/rewrite.h"

namespace kiln::schedule {
namespace {

using Values = absl::Span<const Value>;

// Gives each half value a float32 twin, which is rounded only where the half value is really used.
class HalfWidener {
 public:
  explicit HalfWidener(bool library_takes_halves) : library_takes_halves_(library_takes_halves) {}

  Value operator()(Builder& builder, const Node& node, Values operands) {
    const bool are_exact =
        std::ranges::none_of(operands, [&](Value x) { return unrounded_.contains(x.id); });
    // CPUs that have instructions for it multiply bfloat16 twice as fast.
    const bool is_bfloat16_product = node.op == Op::kMatMul && node.dtype() == DType::kBfloat16;
    if ((library_takes_halves_ && IsLibraryCall(node.op)) || (is_bfloat16_product && are_exact)) {
      return builder.Copy(node, operands);
    }
    std::vector<Value> wide;
    for (Value operand : operands) wide.push_back(Wide(operand));
    if (node.op == Op::kCast) return Cast(wide[0], node.dtype());
    if (!IsHalf(node.dtype())) return builder.Copy(node, wide);

    const bool moves_exact_data =
        (node.op == Op::kConstant || node.op == Op::kConcat || node.op == Op::kGather ||
         (node.op == Op::kScatter && node.attributes.Text("reduction") == "overwrite")) &&
        are_exact;
    if (moves_exact_data) return builder.Copy(node, operands);

    const Value twin = builder.Copy(node, wide);
    const bool is_exact = IsView(node.op) && !unrounded_.contains(operands[0].id);
    const Value half = is_exact ? builder.Copy(node, operands) : Cast(twin, node.dtype());
    (is_exact ? exact_ : unrounded_)[half.id] = twin;
    return half;
  }

 private:
  Value Wide(Value x) {
    if (!IsHalf(x.dtype())) return x;
    if (const auto twin = unrounded_.find(x.id); twin != unrounded_.end()) return twin->second;
    Value& twin = exact_[x.id];
    if (twin.ok()) return twin;
    const Node& node = x.node();
    twin = node.op == Op::kConstant && node.shape().empty()
               ? x.builder->Scalar(DType::kFloat32, node.literal->GetReal(0))
               : Cast(x, DType::kFloat32);
    return twin;
  }

  const bool library_takes_halves_;
  // Twins that equal their half values, and twins that are more precise.
  absl::flat_hash_map<NodeId, Value> exact_;
  absl::flat_hash_map<NodeId, Value> unrounded_;
};

struct Parts {
  Value real;
  Value imaginary;
};

Parts TakeApart(Value z, DType dtype = DType::kFloat32) {
  Builder& builder = *z.builder;
  const auto part = [&](Op op, int position) {
    if (z.node().op != Op::kComplex) return Cast(builder.Add(op, {z}), dtype);
    return Cast(BroadcastTo({&builder, z.node().operands[position]}, z.shape()), dtype);
  };
  return {part(Op::kCReal, 0), part(Op::kCImag, 1)};
}

Value PutTogether(const Parts& z) {
  const Value real = Cast(z.real, DType::kFloat32);
  return real.builder->Add(Op::kComplex, {real, Cast(z.imaginary, DType::kFloat32)});
}

Value ExpandComplex(Builder& builder, const Node& node, Values operands) {
  const bool takes_complex = !operands.empty() && operands.back().dtype() == DType::kComplex64;
  if (node.op == Op::kCast && !takes_complex && node.dtype() == DType::kComplex64) {
    return PutTogether({operands[0], builder.Scalar(DType::kFloat32, 0)});
  }
  const bool computes = IsElementwise(node.op) || IsReduction(node.op) || node.op == Op::kCumSum;
  if (!takes_complex || !computes || node.op == Op::kSelect) return builder.Copy(node, operands);

  // In float64 the products of two parts are exact, and neither overflow nor vanish.
  const bool multiplies = node.op == Op::kMul || node.op == Op::kDiv || node.op == Op::kAbs;
  const DType dtype = multiplies ? DType::kFloat64 : DType::kFloat32;
  const auto [a, b] = TakeApart(operands.front(), dtype);
  const auto [c, d] = operands.size() == 1 ? Parts{a, b} : TakeApart(operands.back(), dtype);
  switch (node.op) {
    case Op::kCReal:
      return a;
    case Op::kCImag:
      return b;
    case Op::kCast:
      if (node.dtype() == DType::kComplex64) return operands[0];
      if (node.dtype() != DType::kBool) return Cast(a, node.dtype());
      return builder.Add(Op::kLogicalOr, {Cast(a, DType::kBool), Cast(b, DType::kBool)});
    case Op::kNeg:
    case Op::kReduceSum:
    case Op::kCumSum:
      return PutTogether({builder.Copy(node, {a}), builder.Copy(node, {b})});
    case Op::kAdd:
    case Op::kSub:
      return PutTogether({builder.Copy(node, {a, c}), builder.Copy(node, {b, d})});
    case Op::kEqual:
    case Op::kNotEqual:
      return builder.Add(node.op == Op::kEqual ? Op::kLogicalAnd : Op::kLogicalOr,
                         {builder.Copy(node, {a, c}), builder.Copy(node, {b, d})});
    case Op::kMul:
      return PutTogether({a * c - b * d, a * d + b * c});
    case Op::kDiv: {
      const Value norm = c * c + d * d;
      return PutTogether({(a * c + b * d) / norm, (b * c - a * d) / norm});
    }
    case Op::kAbs:
      return Cast(builder.Add(Op::kSqrt, {a * a + b * b}), DType::kFloat32);
    default:
      return builder.Fail("it has no meaning for complex numbers");
  }
}

// [..., rows, columns] to [..., rows, columns, 1] or [..., 1, rows, columns].
Value AsProductOperand(Value matrix, bool transpose, bool is_left) {
  const int rank = matrix.rank();
  if (transpose) {
    std::vector<Dim> order;
    for (int d = 0; d < rank; ++d) order.emplace_back(d);
    std::swap(order[rank - 2], order[rank - 1]);
    matrix = matrix.builder->Add(Op::kTranspose, {matrix}, {{"perm", order}});
  }
  Shape shape = matrix.shape();
  shape.insert(is_left ? shape.end() : shape.end() - 2, 1);
  return Reshape(matrix, shape);
}

Value Reduce(Builder& builder, const Node& node, Op op, Value x, const Attributes& attributes) {
  Dim length = 1;
  for (int64_t axis : attributes.Ints("axis")) length = length * x.shape()[axis];
  if (length == 0) {
    return BroadcastTo(builder.Constant(ReductionIdentity(op, x.dtype())), node.shape());
  }
  if (length != 1) return builder.Add(op, {x}, attributes);
  // A sum starts from +0, which turns a lone -0 into +0.
  return Reshape(op == Op::kReduceSum && IsFloat(x.dtype()) ? x + 0.0 : x, node.shape());
}

// Half types come this far only if the library has them.
bool LibraryTakes(DType dtype) { return dtype == DType::kFloat32 || IsHalf(dtype); }

Value LowerSums(Builder& builder, const Node& node, Values operands) {
  if (IsReduction(node.op)) return Reduce(builder, node, node.op, operands[0], node.attributes);
  if (!IsLibraryCall(node.op)) return builder.Copy(node, operands);
  if (std::ranges::any_of(operands, [](Value x) { return ElementCount(x.shape()) == 0; })) {
    return BroadcastTo(builder.Scalar(node.dtype(), 0), node.shape());
  }
  if (LibraryTakes(node.dtype()) || node.op != Op::kMatMul) {
    return builder.Copy(node, operands);
  }
  const Value left = AsProductOperand(operands[0], node.attributes.Bool("transpose_a"), true);
  const Value right = AsProductOperand(operands[1], node.attributes.Bool("transpose_b"), false);
  const Value products = left * right;
  if (!products.ok()) return products;
  return Reduce(builder, node, Op::kReduceSum, products,
                {{"axis", std::vector<Dim>{products.rank() - 2}}, {"keep_dims", false}});
}

Value WidenIndices(Builder& builder, const Node& node, Values operands) {
  if (node.op != Op::kGather || operands[1].dtype() == DType::kInt32)
    return builder.Copy(node, operands);
  return builder.Copy(node, {operands[0], Cast(operands[1], DType::kInt64)});
}

Value WidenScatterIndices(Builder& builder, const Node& node, Values operands) {
  if (node.op != Op::kScatter) return builder.Copy(node, operands);
  return builder.Copy(node, {operands[0], Cast(operands[1], DType::kInt64), operands[2]});
}

// CANN pools over two axes, pads by at most half a window, and pads a mean evenly. Its ops for a
// maximum's position and gradient take neither NaN nor -inf, so they are not used.
bool CannPools(const Node& node, Value x) {
  const std::string& reduction = node.attributes.Text("reduction");
  const bool is_maximum = reduction == "max";
  if (reduction == "argmax" || (is_maximum && node.op == Op::kPoolGrad) || x.rank() > 4 ||
      x.dtype() == DType::kBfloat16) {
    return false;
  }
  return std::ranges::all_of(ops::WindowOf(node, x.shape()), [&](const ops::PoolAxis& along) {
    const auto is_small = [&](const Dim& margin) {
      return margin.is_constant() && margin.constant() <= along.size / 2;
    };
    const Dim tail = along.tail();
    const bool is_even =
        along.count == FloorDiv(along.length + 2 * along.head - along.size, along.stride) + 1;
    return along.dilation == 1 && is_small(along.head) &&
           (is_even || (is_maximum && is_small(tail) && tail.constant() > -along.stride));
  });
}

bool LibraryPools(const Node& node, Values operands, const Machine& machine) {
  return LibraryTakes(operands[0].dtype()) && ElementCount(operands[0].shape()) != 0 &&
         (!machine.chip || CannPools(node, operands[0]));
}

template <typename Predicate>
bool Has(const Graph& graph, Predicate predicate) {
  return std::ranges::any_of(graph.nodes, predicate);
}

}  // namespace

Tensor ReductionIdentity(Op reduction, DType dtype) {
  Tensor identity = Tensor::Allocate({dtype, {}}).value();
  const double infinity = std::numeric_limits<double>::infinity();
  if (reduction == Op::kReduceProd) identity.SetReal(0, 1);
  if (reduction == Op::kReduceMin) identity.SetReal(0, infinity);
  if (reduction == Op::kReduceMax && dtype != DType::kBool) identity.SetReal(0, -infinity);
  return identity;
}

absl::StatusOr<Graph> Legalize(const Graph& body, const Machine& machine) {
  Graph graph = body;
  if (Has(graph, [](const Node& node) { return IsPooling(node.op); })) {
    const auto lower = [&](Builder& builder, const Node& node, Values operands) {
      if (!IsPooling(node.op) || LibraryPools(node, operands, machine)) {
        return builder.Copy(node, operands);
      }
      return ops::SpellOutPooling(node, operands);
    };
    ABSL_ASSIGN_OR_RETURN(graph, Rewrite(graph, lower));
  }
  if (Has(graph, [](const Node& node) { return IsHalf(node.dtype()); })) {
    HalfWidener widener(/*library_takes_halves=*/machine.chip.has_value());
    ABSL_ASSIGN_OR_RETURN(graph, Rewrite(graph, widener));
  }
  if (Has(graph, [](const Node& node) { return IsReduction(node.op) || IsLibraryCall(node.op); })) {
    ABSL_ASSIGN_OR_RETURN(graph, Rewrite(graph, LowerSums));
  }
  if (Has(graph, [](const Node& node) { return node.dtype() == DType::kComplex64; })) {
    ABSL_ASSIGN_OR_RETURN(graph, Rewrite(graph, ExpandComplex));
  }
  if (machine.chip && Has(graph, [](const Node& node) { return node.op == Op::kGather; })) {
    ABSL_ASSIGN_OR_RETURN(graph, Rewrite(graph, WidenIndices));
  }
  if (Has(graph, [](const Node& node) { return node.op == Op::kScatter; })) {
    ABSL_ASSIGN_OR_RETURN(graph, Rewrite(graph, WidenScatterIndices));
  }
  graph = RemoveDeadNodes(std::move(graph));
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kPlaceholder || node.op >= Op::kMakeTuple ||
        (IsConvolution(node.op) && !LibraryTakes(node.dtype()))) {
      return absl::UnimplementedError(absl::StrCat("a kernel cannot compute a ", node.op_name(),
                                                   " of type ", node.type.ToString()));
    }
  }
  return graph;
}

}  // namespace kiln::schedule
