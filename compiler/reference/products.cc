// MatMul and Conv2D, both as batches of matrix products in double. Further products of magnitudes
// and bounds give each result's bound.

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

}  // namespace

absl::Status MatMul(const Node& node, const Array& left, const Array& right, const Array& result) {
  const Array a = AsMatrices(left, node.attributes.Bool("transpose_a"), result.shape);
  const Array b = AsMatrices(right, node.attributes.Bool("transpose_b"), result.shape);
  return Multiply(a, b, {a.shape.end()[-2], a.shape.back(), b.shape.back()}, result);
}

absl::Status Conv2D(const Node& node, const Array& image, const Array& filter,
                    const Array& result) {
  const Sizes pad = node.attributes.Ints("pad_list"), stride = node.attributes.Ints("stride"),
              dilation = node.attributes.Ints("dilation");
  const Sizes &in = image.shape, &window = filter.shape, &out = result.shape;
  ABSL_ASSIGN_OR_RETURN(Array patches,
                        Array::Allocate(image.dtype, {in[0], in[1], in[2] + pad[0] + pad[1],
                                                      in[3] + pad[2] + pad[3]}));
  ABSL_RETURN_IF_ERROR(Copy(image, patches.Slice(2, pad[0], in[2]).Slice(3, pad[2], in[3])));
  // For each image and group, a matrix with a row for each weight and a column for each result.
  const Sizes pitch = patches.strides;
  patches.shape = {in[0], in[1], window[2], window[3], out[2], out[3]};
  patches.strides = {pitch[0], pitch[1], pitch[2] * dilation[0], dilation[1], pitch[2] * stride[0],
                     stride[1]};
  const Problem problem = {.rows = window[0] / node.attributes.Int("group"),
                           .depth = window[1] * window[2] * window[3],
                           .columns = out[2] * out[3],
                           .is_padded = std::ranges::max(pad) > 0};
  return Multiply(filter.BroadcastTo({in[0], window[0], window[1], window[2], window[3]}), patches,
                  problem, result);
}

}  // namespace kiln::reference
