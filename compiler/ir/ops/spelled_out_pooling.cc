// Pooling without a library. A Gather turns an axis into two: the window's place, and the cell
// within it. Gradients scatter along the same indices.

#include <limits>
#include <ranges>
#include <string>

#include "compiler/ir/ops/formulas.h"
#include "compiler/ir/ops/pooling.h"

namespace kiln::ops {
namespace {

constexpr double kLowest = -std::numeric_limits<double>::infinity();

// [places, cells of a window]: positions along the padded axis.
Value Cells(Builder& b, const PoolAxis& along) {
  const Shape shape = {along.count, along.size};
  const Value place = Positions(b, shape, 0);
  return place * Count(place, along.stride) + Positions(b, shape, 1) * Count(place, along.dilation);
}

Value Windows(Value x, const PoolAxis& along, double padding) {
  const Value padded = Pad(x, along.axis, along.head, Max(along.tail(), 0), padding);
  return x.builder->Add(Op::kGather, {padded, Cells(*x.builder, along)}, {{"axis", along.axis}});
}

Value Fold(Op op, Value x, const PoolWindow& window, double padding) {
  for (const PoolAxis& along : window) {
    x = Reduce(op, Windows(x, along, padding), {along.axis + 1}, /*keep_dims=*/false);
  }
  return x;
}

// What each window's sum is divided by.
Value Divisors(Value like, const PoolWindow& window, bool counts_padding) {
  Value divisors = Term(1.0).Beside(like);
  for (const PoolAxis& along : window) {
    if (counts_padding) {
      divisors = divisors * static_cast<double>(along.size);
      continue;
    }
    const Value cells = Cells(*like.builder, along);
    const Value inside =
        Apply(Op::kLogicalAnd, Apply(Op::kGreaterEqual, cells, Count(cells, along.head)),
              Less(cells, Count(cells, along.head + along.length)));
    Shape column(window.size() + 2 - along.axis, 1);
    column[0] = along.count;
    divisors = divisors * Reshape(Sum(Cast(inside, like.dtype()), {1}), column);
  }
  return divisors;
}

Value Argmax(Value x, const PoolWindow& window) {
  Shape plane = x.shape();
  plane[0] = plane[1] = 1;
  const Dim cells = ElementCount(plane);
  Value positions = Reshape(Positions(*x.builder, {cells}, 0), plane);
  Axes within;
  for (const PoolAxis& along : std::views::reverse(window)) {
    x = Windows(x, along, kLowest);
    positions = Windows(positions, along, -1);
    within.push_back(2 * along.axis - 1);
  }
  const Value is_greatest = Apply(Op::kLogicalOr, Equal(x, Reduce(Op::kReduceMax, x, within)),
                                  Apply(Op::kNotEqual, x, x));
  const Value none = Count(positions, cells);
  const Value found = Apply(Op::kLogicalAnd, is_greatest, Greater(positions, -1));
  const Value first =
      Reduce(Op::kReduceMin, Select(found, positions, none), within, /*keep_dims=*/false);
  return Select(Less(first, none), first, -1);
}

// A window that holds only padding adds to a spare cell in front of the image.
Value MaximumGradient(Value dy, Value x, const PoolWindow& window) {
  const Shape image = x.shape();
  const Dim cells = ElementsAlong(x, AxisRange(2, image.size()));
  const Value sums = x.builder->Add(
      Op::kScatter, {Filled(dy, {image[0], image[1], cells + 1}, 0), Argmax(x, window) + 1, dy},
      {{"axis", 2}, {"batch_dims", 2}, {"reduction", "add"}});
  return Reshape(SliceAxis(sums, 2, 1, cells), image);
}

// The transpose of a sum over windows.
Value Spread(Value dy, const PoolWindow& window) {
  Builder& b = *dy.builder;
  for (const PoolAxis& along : window) {
    if (!dy.ok()) break;
    Shape padded = dy.shape(), cells = dy.shape();
    padded[along.axis] = along.head + along.length + Max(along.tail(), 0);
    cells.insert(cells.begin() + along.axis + 1, 1);
    const Value shares = Reshape(dy, cells);
    cells[along.axis + 1] = along.size;
    dy = b.Add(Op::kScatter, {Filled(dy, padded, 0), Cells(b, along), BroadcastTo(shares, cells)},
               {{"axis", along.axis}, {"reduction", "add"}});
    dy = SliceAxis(dy, along.axis, along.head, along.length);
  }
  return dy;
}

}  // namespace

Value SpellOutPooling(const Node& pooling, Operands operands) {
  const PoolWindow window = WindowOf(pooling, operands[0].shape());
  const std::string& reduction = pooling.attributes.Text("reduction");
  const bool is_gradient = pooling.op == Op::kPoolGrad;
  const Value x = Wide(operands[0]);
  Value result;
  if (reduction == "argmax") {
    result = Argmax(x, window);
  } else if (reduction == "max") {
    result = is_gradient ? MaximumGradient(x, Wide(operands[1]), window)
                         : Fold(Op::kReduceMax, x, window, kLowest);
  } else {
    const Value divisors = Divisors(x, window, reduction == "padded_mean");
    result =
        is_gradient ? Spread(x / divisors, window) : Fold(Op::kReduceSum, x, window, 0) / divisors;
  }
  return Cast(result, pooling.dtype());
}

}  // namespace kiln::ops
