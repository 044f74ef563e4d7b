// Composites around matrix products.

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

Value Scaled(Value x, double factor) { return factor == 1 ? x : x * factor; }

// alpha * a @ b + beta * c, where b is a matrix and a has any rank.
absl::StatusOr<Value> Gemm(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kReals));
  if (x[1].rank() != 2) return Invalid("the second operand must have rank 2");
  const auto factor = [&](int i, std::string_view transpose) {
    const bool swaps = attributes.Bool(transpose) && x[i].rank() >= 2;
    return swaps ? SwapWithLast(x[i], x[i].rank() - 2) : x[i];
  };
  const Value product = b.Add("MatMulExt", {factor(0, "transpose_a"), factor(1, "transpose_b")});
  const double alpha = attributes.Real("alpha"), beta = attributes.Real("beta");
  const bool fractional =
      IsInteger(dtype) && (alpha != std::trunc(alpha) || beta != std::trunc(beta));
  const auto widen = [&](Value v) { return fractional ? Cast(v, DType::kFloat64) : Wide(v); };
  const Value y = Scaled(widen(product), alpha);
  if (x.size() == 2 || beta == 0) return Cast(y, dtype);
  ABSL_RETURN_IF_ERROR(CheckBroadcast(b, x[2].shape(), y.shape()));
  return Cast(y + Scaled(widen(x[2]), beta), dtype);
}

// (q, k, v, masks...) over [batch,heads,length,width]. Neighbouring heads of q may share one of k
// and v. A bool mask is true where a key counts, and any other is added to the scores. A query
// with no key gives zeros. After the result come its stages: the scores, then capped, then masked,
// and the weights.
absl::StatusOr<Value> Attention(Builder& b, Operands x, const Attributes& attributes) {
  for (const Value v : x.first(3)) {
    if (v.rank() != 4) return Invalid("q, k and v must have rank 4");
  }
  ABSL_ASSIGN_OR_RETURN(const auto wide, Widened(x.first(3)));
  const Shape q = x[0].shape(), k = x[1].shape(), v = x[2].shape();
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, {q[0], k[1], k[2], q[3]}, k));
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, {q[0], k[1], k[2], v[3]}, v));
  const Dim sharers = FloorDiv(q[1], k[1]);
  b.RequireEqual(sharers * k[1], q[1]);
  // The heads that share a key are rows of one product.
  const auto by_key = [&](Value rows, const Dim& width) {
    return Reshape(rows, {q[0], k[1], sharers * q[2], width});
  };
  const Shape shape = {q[0], q[1], q[2], k[2]};
  const Value dots =
      Reshape(b.Add(Op::kMatMul, {by_key(wide[0], q[3]), wide[1]}, {{"transpose_b", true}}), shape);
  const double scale = attributes.Real("scale"), cap = attributes.Real("softcap");
  const Value scores = std::isnan(scale) ? dots * Rsqrt(Count(dots, q[3])) : dots * scale;
  const Value capped = cap > 0 ? Apply(Op::kTanh, scores / cap) * cap : scores;

  Value masked = capped;
  for (const Value mask : x.subspan(3)) {
    ABSL_RETURN_IF_ERROR(CheckBroadcast(b, mask.shape(), shape));
    const bool selects = mask.dtype() == DType::kBool;
    const Value bias = selects ? mask : Cast(mask, capped.dtype());
    // A key that is masked out stays out, whatever its score.
    masked = selects ? Select(mask, masked, -INFINITY)
                     : Select(Apply(Op::kNotEqual, bias, -INFINITY), masked + bias, -INFINITY);
  }
  const Value peak = Reduce(Op::kReduceMax, masked, {3});
  const Value has_key = Apply(Op::kNotEqual, peak, -INFINITY);
  const Value e = Exp(masked - Select(has_key, peak, 0));
  const Value weights = e * Select(has_key, 1 / Sum(e, {3}), 0);
  const Value y = Apply(Op::kMatMul, by_key(weights, k[2]), wide[2]);
  std::vector<Value> results = {Reshape(y, {q[0], q[1], q[2], v[3]}), scores, capped, masked,
                                weights};
  for (Value& result : results) result = Cast(result, x[0].dtype());
  return Tuple(results);
}

// A tensor with a letter for each axis. The axes of an ellipsis get characters below any letter.
struct Labelled {
  Value value;
  std::string labels;

  bool Has(char label) const { return labels.find(label) != labels.npos; }
  Dim Size(char label) const { return value.ok() ? value.shape()[labels.find(label)] : 1; }
  Shape Sizes(std::string_view some) const {
    Shape sizes;
    for (const char label : some) sizes.push_back(Size(label));
    return sizes;
  }
  Value InOrder(std::string_view order) const {
    if (order == labels) return value;
    Axes perm;
    for (const char label : order) perm.push_back(labels.find(label));
    return value.builder->Add(Op::kTranspose, {value}, {{"perm", IntsAttribute(perm)}});
  }
};

// Spells out the ellipsis of a term with `rank` axes, aligned to the right.
absl::StatusOr<std::string> ReadTerm(std::string_view term, int rank) {
  const size_t dots = term.find("...");
  std::string labels(term);
  if (dots != term.npos) labels.erase(dots, 3);
  if (!std::ranges::all_of(labels, absl::ascii_isalpha)) {
    return Invalid("a term of the equation must be letters, with at most one ellipsis");
  }
  for (char label = 1; dots != term.npos && std::ssize(labels) < rank; ++label) {
    labels.insert(dots, 1, label);
  }
  if (std::ssize(labels) != rank) return Invalid("a term of the equation does not fit rank ", rank);
  return labels;
}

// Takes the diagonal of axes with one label.
Labelled WithoutRepeats(Labelled x) {
  for (size_t i = 0; i < x.labels.size() && x.value.ok();) {
    const size_t j = x.labels.rfind(x.labels[i]);
    if (j == i) {
      ++i;
      continue;
    }
    Builder& b = *x.value.builder;
    const Dim size = b.RequireEqual(x.value.shape()[i], x.value.shape()[j]);
    Axes perm;
    Shape shape;
    std::string labels;
    for (size_t axis = 0; axis < x.labels.size(); ++axis) {
      if (axis == i || axis == j) continue;
      perm.push_back(axis);
      shape.push_back(x.value.shape()[axis]);
      labels += x.labels[axis];
    }
    perm.push_back(i);
    perm.push_back(j);
    shape.push_back(size * size);
    const Value flat =
        Reshape(b.Add(Op::kTranspose, {x.value}, {{"perm", IntsAttribute(perm)}}), shape);
    const Value places = Positions(b, {size}, 0);
    x = {b.Add(Op::kGather, {flat, places * Count(places, size + 1)}, {{"axis", -1}}),
         labels + x.labels[i]};
    i = 0;
  }
  return x;
}

Labelled SumUnless(const Labelled& x, absl::FunctionRef<bool(char)> keeps) {
  Axes axes;
  std::string labels;
  for (size_t i = 0; i < x.labels.size(); ++i) {
    keeps(x.labels[i]) ? labels.push_back(x.labels[i]) : axes.push_back(i);
  }
  return {Sum(x.value, axes, /*keep_dims=*/false), labels};
}

// One batched matrix product, which sums over the labels that are not needed later.
Labelled Contract(Labelled left, Labelled right, absl::FunctionRef<bool(char)> needed) {
  // An axis of size 1 broadcasts, so it is as good as absent.
  const auto trimmed = [&](const Labelled& x, const Labelled& other) {
    return SumUnless(
        x, [&](char c) { return other.Has(c) ? x.Size(c) != 1 || other.Size(c) == 1 : needed(c); });
  };
  for (int pass = 0; pass < 2; ++pass) {
    left = trimmed(left, right);
    right = trimmed(right, left);
  }
  Builder& b = *left.value.builder;
  std::string batch, rows, inner, columns;
  for (const char c : left.labels) {
    (!right.Has(c) ? rows : needed(c) ? batch : inner) += c;
    if (right.Has(c)) b.RequireEqual(left.Size(c), right.Size(c));
  }
  for (const char c : right.labels) {
    if (!left.Has(c)) columns += c;
  }
  const auto matrices = [&](const Labelled& x, const std::string& down, const std::string& across) {
    Shape shape = left.Sizes(batch);
    shape.insert(shape.end(), {ElementCount(x.Sizes(down)), ElementCount(x.Sizes(across))});
    return Reshape(x.InOrder(batch + down + across), shape);
  };
  const Value a = matrices(left, rows, inner), c = matrices(right, inner, columns);
  Shape shape = left.Sizes(batch + rows);
  for (const char label : columns) shape.push_back(right.Size(label));
  const Value product = inner.empty() ? a * c : b.Add("MatMulExt", {a, c});
  return {Reshape(product, shape), batch + rows + columns};
}

// NumPy's einsum. Operands are contracted from left to right.
absl::StatusOr<Value> Einsum(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kReals));
  std::string equation = attributes.Text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<std::string> terms = absl::StrSplit(equation.substr(0, arrow), ',');
  if (terms.size() != x.size()) return Invalid("the equation must have a term for each operand");
  std::vector<Labelled> factors;
  std::map<char, int> uses;
  std::map<char, size_t> last_factor;
  for (size_t i = 0; i < x.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(std::string labels, ReadTerm(terms[i], x[i].rank()));
    for (const char label : labels) ++uses[label], last_factor[label] = i;
    factors.push_back(WithoutRepeats({Wide(x[i]), std::move(labels)}));
  }

  std::string term = "...";
  int unnamed = 0;
  for (const auto [label, count] : uses) {
    unnamed += !absl::ascii_isalpha(label);
    if (absl::ascii_isalpha(label) && count == 1) term += label;
  }
  if (arrow != equation.npos) term = equation.substr(arrow + 2);
  const int rank = std::ssize(term) + (term.find("...") == term.npos ? 0 : unnamed - 3);
  ABSL_ASSIGN_OR_RETURN(const std::string output, ReadTerm(term, rank));
  for (const char label : output) {
    if (uses.erase(label) == 0)
      return Invalid("the result's labels must be distinct ones of the operands");
    last_factor[label] = x.size();
  }
  Labelled result = factors[0];
  for (size_t i = 1; i < x.size(); ++i) {
    result = Contract(result, factors[i], [&](char c) { return last_factor[c] > i; });
  }
  result = SumUnless(result, [&](char c) { return last_factor[c] == x.size(); });
  return Cast(result.InOrder(output), dtype);
}

}  // namespace

std::vector<OpDef> ProductOps() {
  using enum FusionClass;
  std::vector<OpDef> defs = {
      Composite("Gemm", {2, 3}, kLibrary, Gemm,
                {{"alpha", kReal, 1.0},
                 {"beta", kReal, 1.0},
                 {"transpose_a", kBool, false},
                 {"transpose_b", kBool, false}}),
      Composite("Attention", {3, Arity::kAny}, kLibrary, Attention,
                {{"scale", kReal, std::nan("")}, {"softcap", kReal, 0.0}}),
      Composite("Einsum", {1, Arity::kAny}, kLibrary, Einsum, {{"equation", kText}}),
  };
  // No library has these, so they must come apart on every target.
  for (OpDef& def : defs) def.fallback = true;
  return defs;
}

}  // namespace kiln::ops
