// An implementation may combine the terms in any order, so each bound holds for all orders.

#include <vector>

#include "absl/status/status_macros.h"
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

// `slots` has the operand's shape, and gives each term the position of its result.
template <typename State, typename Include, typename Finish>
absl::Status Fold(const Array& operand, const Array& slots, const Array& result, State identity,
                  Include include, Finish finish) {
  std::vector<State> states(result.elements(), identity);
  Stream terms(operand);
  Cursor cursor(slots);
  Element x[kChunk];
  int64_t slot[kChunk];
  for (int64_t left = operand.elements(); left > 0; left -= kChunk) {
    const int64_t count = std::min(left, kChunk);
    terms.Read(x, count);
    cursor.Next(absl::MakeSpan(slot, count));
    for (int64_t i = 0; i < count; ++i) include(states[slot[i]], x[i]);
  }
  const State* next = states.data();
  return Map(result, {}, [&](Element(*y)[kChunk], int64_t count) {
    for (int64_t i = 0; i < count; ++i) y[0][i] = finish(*next++);
  });
}

template <typename State>
absl::Status Accumulate(const Array& operand, const Array& slots, const Array& result) {
  const Format& format = Format::OfArithmetic(operand.dtype);
  return Fold(
      operand, slots, result, State(), [](State& state, Element x) { state.Include(x); },
      [&](const State& state) { return state.Result(format); });
}

absl::Status ReducePart(Op reduction, const Array& operand, const Array& slots,
                        const Array& result) {
  const DType dtype = operand.dtype;
  if (IsFloat(dtype) && reduction == Op::kReduceSum) return Accumulate<Sum>(operand, slots, result);
  if (IsFloat(dtype) && reduction == Op::kReduceProd)
    return Accumulate<RealProduct>(operand, slots, result);

  constexpr std::pair<Op, double> kSteps[] = {
      {Op::kAdd, 0}, {Op::kMul, 1}, {Op::kMaximum, -INFINITY}, {Op::kMinimum, INFINITY}};
  const auto [op, start] = kSteps[static_cast<int>(reduction) - static_cast<int>(Op::kReduceSum)];
  const Element identity =
      dtype == DType::kBool ? Integer(start > 0) : Convert(DType::kFloat64, dtype, Real(start));
  const RealFunction on_reals = RealFunctionOf(op);
  const Arithmetic arithmetic{Format::OfArithmetic(dtype)};
  const auto include = [&](Element& state, Element x) {
    state = IsFloat(dtype) ? on_reals(arithmetic, state, x) : ComputeInteger(op, dtype, state, x);
  };
  return Fold(operand, slots, result, identity, include, [](Element state) { return state; });
}

}  // namespace

absl::Status Reduce(const Node& node, const Array& operand, const Array& result) {
  Sizes kept = operand.shape;
  for (const int64_t axis : node.attributes.Ints("axis")) kept[axis] = 1;
  const Array slots = Array().Reshape(kept)->BroadcastTo(operand.shape);
  for (int part = 0; part < result.parts(); ++part) {
    ABSL_RETURN_IF_ERROR(ReducePart(node.op, operand.Part(part), slots, result.Part(part)));
  }
  return absl::OkStatus();
}

}  // namespace kiln::reference
