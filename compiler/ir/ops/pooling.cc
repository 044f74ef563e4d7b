// A window is reduced along its height and then its width, from one slice for each position in it.

#include "compiler/ir/ops/pooling.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

// The expansion grows with it.
constexpr int64_t kMaxWindowSize = 1024;

// MindSpore gives one number, two, or four of which the last two count.
absl::StatusOr<Axes> SpatialPair(const Attributes& attributes, std::string_view name) {
  Axes values = attributes.Ints(name);
  if (values.size() == 1) values.push_back(values[0]);
  if (values.size() == 4 && values[0] == 1 && values[1] == 1) values = {values[2], values[3]};
  if (values.size() == 2 && std::ranges::min(values) >= 1) return values;
  return Invalid(name, " must be two positive numbers");
}

// What each position of the window sees as it moves.
std::vector<Value> Taps(Value x, const PoolAxis& along, double padding) {
  x = Pad(x, along.axis, along.head, along.tail, padding);
  std::vector<Value> taps;
  for (int64_t i = 0; i < along.size; ++i) {
    taps.push_back(SliceAxis(x, along.axis, i, along.count, along.stride));
  }
  return taps;
}

Value WindowMaximum(Value x, const PoolAxis& along) {
  const std::vector<Value> taps = Taps(x, along, -std::numeric_limits<double>::infinity());
  return std::accumulate(taps.begin() + 1, taps.end(), taps[0], Maximum);
}

// A reduction, since a chain of Adds would promise an order that no library keeps.
Value WindowSum(Value x, const PoolAxis& along) {
  std::vector<Value> taps = Taps(x, along, 0);
  Shape layer = taps[0].shape();
  layer.insert(layer.begin(), 1);
  for (Value& tap : taps) tap = Reshape(tap, layer);
  return Sum(x.builder->Add(Op::kConcat, taps), {0}, /*keep_dims=*/false);
}

// How many of the image's cells each place of the window covers along one axis.
Value Covered(Value image, Value result, const PoolAxis& along) {
  const Value place = Positions(*image.builder, result.shape(), along.axis);
  const Value begin = place * Count(place, along.stride) - Count(place, along.head);
  const Value end =
      Minimum(begin + Count(place, along.size), Count(place, image.shape()[along.axis]));
  return Cast(end - Maximum(begin, 0), result.dtype());
}

absl::StatusOr<Value> MaxPool(Builder&, Operands x, const Attributes& attributes) {
  ABSL_RETURN_IF_ERROR(SharedDType(x, kFloats).status());
  ABSL_ASSIGN_OR_RETURN(const PoolWindow window, ReadPoolWindow(x[0].shape(), attributes));
  return WindowMaximum(WindowMaximum(x[0], window[0]), window[1]);
}

// The padding does not count.
absl::StatusOr<Value> AvgPool(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const PoolWindow window, ReadPoolWindow(x[0].shape(), attributes));
  return RoundOnce(x, [&](Operands wide) {
    const auto& [rows, columns] = window;
    const Value sums = WindowSum(WindowSum(wide[0], rows), columns);
    if (!sums.ok() || (rows.tail == 0 && columns.tail == 0)) {
      return sums / static_cast<double>(rows.size * columns.size);
    }
    return sums / (Covered(wide[0], sums, rows) * Covered(wide[0], sums, columns));
  });
}

}  // namespace

absl::StatusOr<PoolWindow> ReadPoolWindow(const Shape& image, const Attributes& attributes) {
  if (image.size() != 4) return Invalid("its operand must have rank 4");
  ABSL_ASSIGN_OR_RETURN(const Axes sizes, SpatialPair(attributes, "kernel_size"));
  ABSL_ASSIGN_OR_RETURN(const Axes strides, SpatialPair(attributes, "strides"));
  const std::string &mode = attributes.Text("pad_mode"), &format = attributes.Text("format");
  const bool same = absl::EqualsIgnoreCase(mode, "same");
  if (!same && !absl::EqualsIgnoreCase(mode, "valid"))
    return Invalid("pad_mode must be VALID or SAME");
  if (format != "NCHW" && format != "NHWC") return Invalid("format must be NCHW or NHWC");

  PoolWindow window;
  for (const int i : {0, 1}) {
    const int axis = (format == "NCHW" ? 2 : 1) + i;
    const int64_t size = sizes[i], stride = strides[i];
    if (size > kMaxWindowSize) return Invalid("kernel_size is over the limit of ", kMaxWindowSize);
    const Dim& length = image[axis];
    const Dim count = FloorDiv(length - (same ? 1 : size), stride) + 1;
    if ((0 - count).IsProvablyNonNegative())
      return Invalid("the window does not fit ", ToString(image));
    // SAME puts the odd cell last.
    const Dim padding = same ? Max((count - 1) * stride + size - length, 0) : 0;
    const Dim head = FloorDiv(padding, 2);
    window[i] = {axis, size, stride, head, padding - head, count};
  }
  return window;
}

std::vector<OpDef> PoolingOps() {
  const std::vector<AttributeDef> attributes = {{"kernel_size", kInts, Shape(2, 1), 1},
                                                {"strides", kInts, Shape(2, 1), 2},
                                                {"pad_mode", kText, "VALID"},
                                                {"format", kText, "NCHW"}};
  return {
      Composite("MaxPool", 1, FusionClass::kLibrary, MaxPool, attributes),
      Composite("AvgPool", 1, FusionClass::kLibrary, AvgPool, attributes),
  };
}

}  // namespace kiln::ops
