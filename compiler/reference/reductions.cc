#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "compiler/reference/accumulators.h"
#include "compiler/reference/operations.h"

namespace kiln::reference {
namespace {

struct Sum {
  void Include(Element x) {
    bounds += x.bound;
    if (std::isfinite(x.real)) {
      sum += x.real;
      magnitudes += std::abs(x.real);
    } else {
      special += x.real;
      if (x.exact()) sure_special += x.real;
    }
  }

  Element Result(const Format& format) const {
    if (std::isnan(sure_special)) return Real(sure_special);
    if (magnitudes + bounds == 0) return Real(special);
    const double slack = bounds + format.sum_tolerance * (magnitudes + bounds);
    Element result = special != 0 ? Real(special) : Settle(format, sum, {sum - slack, sum + slack});
    // A partial sum may overflow, in either direction, where the whole does not.
    const double up = (magnitudes + sum) / 2 + slack, down = (magnitudes - sum) / 2 + slack;
    if (!(up < format.max)) result.Admit(INFINITY);
    if (!(down < format.max)) result.Admit(-INFINITY);
    if (!std::isfinite(slack)) result.bound = kUndecided;
    return result;
  }

  double sum = 0;
  double magnitudes = 0;
  double bounds = 0;
  // The sum of the infinities and NaNs, and of those among them that are certain.
  double special = 0;
  double sure_special = 0;
};

struct RealProduct {
  void Include(Element x) {
    product *= x.real;
    surely_nan |= x.surely_nan();
    const double magnitude = std::abs(x.real);
    highest *= magnitude + x.bound;
    ++factors;
    if (x.exact() && (x.real == 0 || !std::isfinite(x.real))) return;
    peak *= std::max(1.0, x.undecided() ? x.bound : magnitude + x.bound);
    trough *= std::clamp(magnitude - x.bound, 0.0, 1.0);
  }

  Element Result(const Format& format) const {
    const double value = format.Round(product);
    if (surely_nan || factors == 0) return Real(value);
    const bool may_underflow = trough < 2 * format.min_normal;
    if (!(peak < format.max / 2)) return Real(value, kUndecided);
    if (!std::isfinite(product)) return Real(value, may_underflow ? kUndecided : 0);
    const double slack = highest - std::abs(product) + highest * factors * format.epsilon +
                         (may_underflow ? factors * peak * format.Ulp(0) : 0);
    return slack == 0 ? Real(value) : Settle(format, product, {product - slack, product + slack});
  }

  double product = 1;
  double highest = 1;
  // The largest and the smallest magnitude of any partial product.
  double peak = 1;
  double trough = 1;
  int64_t factors = 0;
  bool surely_nan = false;
};

template <typename State>
class Rounding final : public Accumulators {
 public:
  Rounding(DType dtype, int64_t count) : format_(Format::OfArithmetic(dtype)), states_(count) {}

  void Include(int64_t slot, Element term) override { states_[slot].Include(term); }
  Element Result(int64_t slot) const override { return states_[slot].Result(format_); }

 private:
  const Format& format_;
  std::vector<State> states_;
};

// For reductions whose order does not matter.
class Exact final : public Accumulators {
 public:
  Exact(Op op, double start, DType dtype, int64_t count)
      : op_(op),
        dtype_(dtype),
        on_reals_(RealFunctionOf(op)),
        arithmetic_{Format::OfArithmetic(dtype)},
        states_(count, dtype == DType::kBool ? Integer(start > 0)
                                             : Convert(DType::kFloat64, dtype, Real(start))) {}

  void Include(int64_t slot, Element term) override {
    Element& state = states_[slot];
    state = IsFloat(dtype_) ? on_reals_(arithmetic_, state, term)
                            : ComputeInteger(op_, dtype_, state, term);
  }
  Element Result(int64_t slot) const override { return states_[slot]; }

 private:
  Op op_;
  DType dtype_;
  RealFunction on_reals_;
  Arithmetic arithmetic_;
  std::vector<Element> states_;
};

// `slots` has the operand's shape, and gives each term the position of its result.
absl::Status ReducePart(Op reduction, const Array& operand, const Array& slots,
                        const Array& result) {
  const auto totals = Accumulators::Create(reduction, operand.dtype, result.elements());
  Stream terms(operand);
  Cursor cursor(slots);
  Element x[kChunk];
  int64_t slot[kChunk];
  for (int64_t left = operand.elements(); left > 0; left -= kChunk) {
    const int64_t count = std::min(left, kChunk);
    terms.Read(x, count);
    cursor.Next(absl::MakeSpan(slot, count));
    for (int64_t i = 0; i < count; ++i) totals->Include(slot[i], x[i]);
  }
  return Generate(result, [&](int64_t i) { return totals->Result(i); });
}

absl::Status CumSumPart(const Node& node, Array terms, Array result) {
  const int axis = node.attributes.Int("axis");
  const int64_t length = terms.shape[axis];
  if (node.attributes.Bool("reverse")) {
    for (Array* array : {&terms, &result}) *array = array->Slice(axis, length - 1, length, -1);
  }
  const int64_t after = Product(absl::MakeSpan(terms.shape).subspan(axis + 1));
  const bool exclusive = node.attributes.Bool("exclusive");
  std::unique_ptr<Accumulators> sums;
  Stream stream(terms);
  return Generate(result, [&](int64_t i) {
    if (i % (length * after) == 0) sums = Accumulators::Create(Op::kReduceSum, terms.dtype, after);
    Element term;
    stream.Read(&term, 1);
    const Element earlier = exclusive ? sums->Result(i % after) : term;
    sums->Include(i % after, term);
    return exclusive ? earlier : sums->Result(i % after);
  });
}

}  // namespace

std::unique_ptr<Accumulators> Accumulators::Create(Op reduction, DType dtype, int64_t count) {
  if (IsFloat(dtype) && reduction == Op::kReduceSum) {
    return std::make_unique<Rounding<Sum>>(dtype, count);
  }
  if (IsFloat(dtype) && reduction == Op::kReduceProd) {
    return std::make_unique<Rounding<RealProduct>>(dtype, count);
  }
  constexpr std::pair<Op, double> kSteps[] = {
      {Op::kAdd, 0}, {Op::kMul, 1}, {Op::kMaximum, -INFINITY}, {Op::kMinimum, INFINITY}};
  const auto [op, start] = kSteps[static_cast<int>(reduction) - static_cast<int>(Op::kReduceSum)];
  return std::make_unique<Exact>(op, start, dtype, count);
}

absl::Status Reduce(const Node& node, const Array& operand, const Array& result) {
  Sizes kept = operand.shape;
  for (const int64_t axis : node.attributes.Ints("axis")) kept[axis] = 1;
  const Array slots = Array().Reshape(kept)->BroadcastTo(operand.shape);
  for (int part = 0; part < result.parts(); ++part) {
    ABSL_RETURN_IF_ERROR(ReducePart(node.op, operand.Part(part), slots, result.Part(part)));
  }
  return absl::OkStatus();
}

absl::Status CumSum(const Node& node, const Array& operand, const Array& result) {
  for (int part = 0; part < result.parts() && result.elements() > 0; ++part) {
    ABSL_RETURN_IF_ERROR(CumSumPart(node, operand.Part(part), result.Part(part)));
  }
  return absl::OkStatus();
}

}  // namespace kiln::reference
