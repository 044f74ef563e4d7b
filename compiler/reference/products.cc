// MatMul and convolutions, all as batches of matrix products in double. Further products of
// magnitudes and bounds give each result's bound.

#include <vector>

#include "absl/status/status_macros.h"
#include "compiler/reference/operations.h"

namespace kiln::reference {
namespace {

using Matrix = std::vector<double>;

// c += a * b, in blocks of b that stay in the cache.
void AddProduct(const Matrix& a, const Matrix& b, Matrix& c, int64_t depth, int64_t columns) {
  constexpr int64_t kWidth = 512, kDepth = 4;
  const int64_t rows = c.size() / columns;
  for (int64_t first = 0; first < columns; first += kWidth) {
    const int64_t width = std::min(kWidth, columns - first);
    for (int64_t k = 0; k < depth; k += k + kDepth <= depth ? kDepth : 1) {
      const double* from = &b[k * columns + first];
      for (int64_t i = 0; i < rows; ++i) {
        const double* x = &a[i * depth + k];
        double* __restrict to = &c[i * columns + first];
        if (k + kDepth > depth) {
          for (int64_t j = 0; j < width; ++j) to[j] += x[0] * from[j];
          continue;
        }
        const double x0 = x[0], x1 = x[1], x2 = x[2], x3 = x[3];
        for (int64_t j = 0; j < width; ++j) {
          to[j] += (x0 * from[j] + x1 * from[columns + j]) +
                   (x2 * from[2 * columns + j] + x3 * from[3 * columns + j]);
        }
      }
    }
  }
}

struct Factor {
  void Read(Stream& stream, int64_t count) {
    for (Matrix* matrix : {&values, &magnitudes, &bounds}) matrix->resize(count);
    is_exact = true;
    has_infinity = false;
    Element x[kChunk];
    for (int64_t i = 0; i < count; ++i) {
      if (i % kChunk == 0) stream.Read(x, std::min(kChunk, count - i));
      const Element& element = x[i % kChunk];
      values[i] = element.real;
      magnitudes[i] = std::isfinite(element.real) ? std::abs(element.real) : 0;
      bounds[i] = element.bound;
      is_exact &= element.exact();
      has_infinity |= std::isinf(element.real);
    }
  }

  Matrix values;
  Matrix magnitudes;
  Matrix bounds;
  bool is_exact = true;
  bool has_infinity = false;
};

struct Problem {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  // A library may skip the zeros of the padding, which matters beside an infinity or a NaN.
  bool is_padded = false;
};

// How far each result may be from the exact product. It uses up `a`.
Matrix Slack(Factor& a, const Factor& b, const Problem& problem, int64_t count, double tolerance) {
  for (size_t i = 0; i < a.values.size(); ++i) {
    const double largest = a.magnitudes[i] + a.bounds[i];
    a.bounds[i] += tolerance * largest;
    a.magnitudes[i] = (1 + tolerance) * largest;
  }
  Matrix slack(count);
  AddProduct(a.bounds, b.magnitudes, slack, problem.depth, problem.columns);
  if (!b.is_exact) AddProduct(a.magnitudes, b.bounds, slack, problem.depth, problem.columns);
  return slack;
}

absl::Status MultiplyRows(Factor& a, const Factor& b, const Problem& problem, int64_t rows,
                          const Format& format, Stream& output) {
  Matrix sums(rows * problem.columns);
  AddProduct(a.values, b.values, sums, problem.depth, problem.columns);
  const Matrix slacks = Slack(a, b, problem, sums.size(), format.sum_tolerance);
  const bool specials_are_sure =
      !problem.is_padded && ((a.is_exact && b.is_exact) || !(a.has_infinity || b.has_infinity));
  const double underflow = (problem.depth + 1) * format.Ulp(0);
  std::vector<Element> results(sums.size());
  for (size_t i = 0; i < sums.size(); ++i) {
    const double sum = sums[i], slack = slacks[i] + underflow;
    const bool may_overflow = !(slack < format.max * format.sum_tolerance);
    results[i] = may_overflow || (!std::isfinite(sum) && !specials_are_sure)
                     ? Real(format.Round(sum), kUndecided)
                     : Settle(format, sum, {sum - slack, sum + slack});
  }
  return output.Write(results.data(), results.size());
}

// In row-major order, each array is a sequence of matrices.
absl::Status Multiply(const Array& left, const Array& right, const Problem& problem,
                      const Array& result) {
  constexpr int64_t kRows = 32;
  Stream left_stream(left), right_stream(right), output(result);
  Factor a, b;
  for (int64_t done = 0; done < result.elements(); done += problem.rows * problem.columns) {
    b.Read(right_stream, problem.depth * problem.columns);
    for (int64_t row = 0; row < problem.rows; row += kRows) {
      const int64_t rows = std::min(kRows, problem.rows - row);
      a.Read(left_stream, rows * problem.depth);
      ABSL_RETURN_IF_ERROR(
          MultiplyRows(a, b, problem, rows, Format::OfArithmetic(result.dtype), output));
    }
  }
  return absl::OkStatus();
}

Array AsMatrices(Array array, bool transpose, Sizes result_shape) {
  if (transpose) {
    std::swap(array.shape.back(), array.shape.end()[-2]);
    std::swap(array.strides.back(), array.strides.end()[-2]);
  }
  std::copy(array.shape.end() - 2, array.shape.end(), result_shape.end() - 2);
  return array.BroadcastTo(result_shape);
}

// An array as a list of axes, from which views are put together.
struct Axis {
  int64_t size;
  int64_t stride;
};
using Axes = std::vector<Axis>;

Axis AxisOf(const Array& array, int axis) { return {array.shape[axis], array.strides[axis]}; }

Axes SpatialAxes(const Array& array) {
  Axes axes;
  for (int axis = 2; axis < std::ssize(array.shape); ++axis) axes.push_back(AxisOf(array, axis));
  return axes;
}

// `axis` as groups, and as the members of one.
std::pair<Axis, Axis> Grouped(const Array& array, int axis, int64_t groups) {
  const Axis members = {array.shape[axis] / groups, array.strides[axis]};
  return {{groups, members.size * members.stride}, members};
}

Array Arrange(Array array, std::initializer_list<Axes> parts) {
  array.shape.clear();
  array.strides.clear();
  for (const Axes& part : parts) {
    for (const auto& [size, stride] : part) {
      array.shape.push_back(size);
      array.strides.push_back(stride);
    }
  }
  return array;
}

// A walk over an image's spatial axes, as far as those of `shape`, in the given steps.
Axes Walk(const Array& image, const Sizes& shape, const Sizes& steps) {
  Axes axes = SpatialAxes(image);
  for (size_t i = 0; i < axes.size(); ++i) axes[i] = {shape[2 + i], axes[i].stride * steps[i]};
  return axes;
}

int64_t SpatialCells(const Array& array) { return Product(absl::MakeSpan(array.shape).subspan(2)); }

struct Geometry {
  explicit Geometry(const Node& node)
      : pad(node.attributes.Ints("pad_list")),
        stride(node.attributes.Ints("stride")),
        dilation(node.attributes.Ints("dilation")),
        groups(node.attributes.Int("group")) {}

  bool is_padded() const { return std::ranges::max(pad) > 0; }

  absl::StatusOr<Array> Padded(const Array& image) const {
    Sizes shape = image.shape;
    for (size_t i = 0; i < stride.size(); ++i) shape[2 + i] += pad[2 * i] + pad[2 * i + 1];
    ABSL_ASSIGN_OR_RETURN(const Array padded, Array::Allocate(image.dtype, shape));
    Array inside = padded;
    for (size_t i = 0; i < stride.size(); ++i) {
      inside = inside.Slice(2 + i, pad[2 * i], image.shape[2 + i]);
    }
    ABSL_RETURN_IF_ERROR(Copy(image, inside));
    return padded;
  }

  Sizes pad, stride, dilation;
  int64_t groups;
};

}  // namespace

absl::Status MatMul(const Node& node, const Array& left, const Array& right, const Array& result) {
  const Array a = AsMatrices(left, node.attributes.Bool("transpose_a"), result.shape);
  const Array b = AsMatrices(right, node.attributes.Bool("transpose_b"), result.shape);
  return Multiply(a, b, {a.shape.end()[-2], a.shape.back(), b.shape.back()}, result);
}

// For each image and group, the patches have a row for each weight and a column for each result.
absl::Status Conv2D(const Node& node, const Array& image, const Array& filter,
                    const Array& result) {
  const Geometry geometry(node);
  ABSL_ASSIGN_OR_RETURN(const Array padded, geometry.Padded(image));
  const Array patches = Arrange(padded, {{AxisOf(padded, 0), AxisOf(padded, 1)},
                                         Walk(padded, filter.shape, geometry.dilation),
                                         Walk(padded, result.shape, geometry.stride)});
  Sizes repeated = filter.shape;
  repeated.insert(repeated.begin(), image.shape[0]);
  return Multiply(filter.BroadcastTo(repeated), patches,
                  {.rows = filter.shape[0] / geometry.groups,
                   .depth = filter.shape[1] * SpatialCells(filter),
                   .columns = SpatialCells(result),
                   .is_padded = geometry.is_padded()},
                  result);
}

// A convolution of the mirrored filter with dy, spread out among zeros by the stride.
absl::Status InputGradient(const Node& node, const Array& dy, const Array& filter,
                           const Array& result) {
  const Geometry geometry(node);
  const auto& [pad, stride, dilation, groups] = geometry;
  const auto reach = [&](int i) { return (filter.shape[2 + i] - 1) * dilation[i]; };
  Sizes shape = dy.shape;
  for (int i = 0; i < std::ssize(stride); ++i) {
    shape[2 + i] = reach(i) + pad[2 * i] + result.shape[2 + i] + pad[2 * i + 1];
  }
  ABSL_ASSIGN_OR_RETURN(Array spread, Array::Allocate(dy.dtype, shape));
  Array places = spread, mirrored = filter;
  for (int i = 0; i < std::ssize(stride); ++i) {
    places = places.Slice(2 + i, reach(i), dy.shape[2 + i], stride[i]);
    mirrored = mirrored.Slice(2 + i, filter.shape[2 + i] - 1, filter.shape[2 + i], -1);
    spread = spread.Slice(2 + i, pad[2 * i], reach(i) + result.shape[2 + i]);
  }
  ABSL_RETURN_IF_ERROR(Copy(dy, places));
  const auto [group, output] = Grouped(mirrored, 0, groups);
  return Multiply(Arrange(mirrored, {{{dy.shape[0], 0}, group, AxisOf(mirrored, 1), output},
                                     SpatialAxes(mirrored)}),
                  Arrange(spread, {{AxisOf(spread, 0), AxisOf(spread, 1)},
                                   Walk(spread, filter.shape, dilation),
                                   Walk(spread, result.shape, Sizes(stride.size(), 1))}),
                  {.rows = filter.shape[1],
                   .depth = output.size * SpatialCells(filter),
                   .columns = SpatialCells(result),
                   .is_padded = true},
                  result);
}

absl::Status FilterGradient(const Node& node, const Array& dy, const Array& image,
                            const Array& result) {
  const Geometry geometry(node);
  ABSL_ASSIGN_OR_RETURN(const Array padded, geometry.Padded(image));
  const auto [group, channel] = Grouped(padded, 1, geometry.groups);
  return Multiply(Arrange(dy, {{AxisOf(dy, 1), AxisOf(dy, 0)}, SpatialAxes(dy)}),
                  Arrange(padded, {{group, AxisOf(padded, 0)},
                                   Walk(padded, dy.shape, geometry.stride),
                                   {channel},
                                   Walk(padded, result.shape, geometry.dilation)}),
                  {.rows = result.shape[0] / geometry.groups,
                   .depth = dy.shape[0] * SpatialCells(dy),
                   .columns = channel.size * SpatialCells(result),
                   .is_padded = geometry.is_padded()},
                  result);
}

}  // namespace kiln::reference
