// The built-in convolution and pooling and their gradients, in two dimensions on NCHW tensors.

#include <algorithm>
#include <cmath>

#include "tests/ascend_sim/aclnn/op.h"

namespace kiln::ascend_sim {
namespace {

// How a window slides along one axis.
struct Slide {
  int64_t input, window, stride, dilation, before, after;

  int64_t Outputs(bool round_up) const {
    const int64_t room = input + before + after - (window - 1) * dilation - 1;
    Require(window > 0 && stride > 0 && dilation > 0 && before >= 0 && after >= 0 && room >= 0,
            kBadArgument, "the window does not fit");
    const int64_t outputs = (room + (round_up ? stride - 1 : 0)) / stride + 1;
    return outputs - (round_up && (outputs - 1) * stride >= input + before);
  }
  int64_t Position(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - before;
  }
  // How many of an output's taps lie in the input, or in it and its padding.
  int64_t Taps(int64_t output, bool padded) const {
    const int64_t first = Position(output, 0);
    return std::min(first + window, input + (padded ? after : 0)) -
           (padded ? first : std::max<int64_t>(first, 0));
  }
};

struct Window {
  Slide y, x;

  // Calls visit(output element, input element) within a plane, for one tap.
  template <typename Visit>
  void ForTap(const Shape& result, int64_t tap, Visit visit) const {
    for (int64_t i = 0; i < result[2]; ++i) {
      const int64_t row = y.Position(i, tap / x.window);
      if (row < 0 || row >= y.input) continue;
      for (int64_t j = 0, first = x.Position(0, tap % x.window); j < result[3]; ++j) {
        const int64_t column = first + j * x.stride;
        if (column >= 0 && column < x.input) visit(i * result[3] + j, row * x.input + column);
      }
    }
  }
};

// One value serves both axes.
Shape Pair(const aclIntArray* array) {
  const Shape values = IntegersOf(array);
  Require(values.size() == 1 || values.size() == 2, kBadArgument,
          "an array must have 1 or 2 values");
  return {values.front(), values.back()};
}

// `padding` is top, bottom, left and right.
Window CheckWindow(const Tensor& input, const Tensor& output, int64_t channels, const Shape& size,
                   const Shape& strides, const Shape& dilations, const Shape& padding,
                   bool round_up) {
  for (const Tensor* tensor : {&input, &output}) {
    Require(tensor->rank() == 4 && tensor->is_real() && tensor->type == input.type &&
                (tensor->format == ACL_FORMAT_NCHW || tensor->format == ACL_FORMAT_ND),
            kBadArgument, "the tensors must have 4 axes and share a floating-point type");
  }
  const Window window = {
      {input.shape[2], size[0], strides[0], dilations[0], padding[0], padding[1]},
      {input.shape[3], size[1], strides[1], dilations[1], padding[2], padding[3]}};
  const Shape expected = {input.shape[0], channels < 0 ? input.shape[1] : channels,
                          window.y.Outputs(round_up), window.x.Outputs(round_up)};
  Require(output.shape == expected, kBadArgument, "the result has the wrong shape");
  return window;
}

Shape BothSides(const Shape& pair) { return {pair[0], pair[0], pair[1], pair[1]}; }

struct Convolution {
  Window window;
  int64_t groups;
  Shape input, filter, result;

  // Calls visit(input element, filter element, result element) for each product.
  template <typename Visit>
  void ForEachProduct(Visit visit) const {
    const int64_t channels = result[1], depth = filter[1], taps = Product(filter, 2);
    const int64_t in_plane = Product(input, 2), out_plane = Product(result, 2);
    for (int64_t plane = 0; plane < result[0] * channels; ++plane) {
      const int64_t channel = plane % channels;
      const int64_t first = (plane / channels * groups + channel / (channels / groups)) * depth;
      for (int64_t k = 0; k < depth * taps; ++k) {
        const int64_t in = (first + k / taps) * in_plane, weight = channel * depth * taps + k;
        window.ForTap(result, k % taps,
                      [&](int64_t o, int64_t i) { visit(in + i, weight, plane * out_plane + o); });
      }
    }
  }
};

Convolution CheckConvolution(const Tensor& x, const Tensor& w, const Tensor& y,
                             const aclIntArray* strides, const aclIntArray* padding,
                             const aclIntArray* dilations, bool transposed, int64_t groups,
                             int8_t precision) {
  Require(!transposed && precision == 0, kBadArgument,
          "the stand-in has no transposed convolution, and keeps the operands' precision");
  Require(x.format == ACL_FORMAT_NCHW && w.format == x.format && y.format == x.format &&
              w.rank() == 4 && w.type == x.type,
          kBadArgument, "the tensors must be NCHW, and of one type");
  Shape pads = IntegersOf(padding);
  if (pads.size() != 4) pads = BothSides(Pair(padding));
  const Window window = CheckWindow(x, y, w.shape[0], {w.shape[2], w.shape[3]}, Pair(strides),
                                    Pair(dilations), pads, /*round_up=*/false);
  Require(groups > 0 && w.shape[0] % groups == 0 && w.shape[1] * groups == x.shape[1], kBadArgument,
          "the channels do not match the groups");
  return {window, groups, x.shape, w.shape, y.shape};
}

void Convolve(const Convolution& convolution, const Tensors& tensors) {
  const Tensor& result = tensors.back();
  const std::vector<double> x = tensors[0].Read(), w = tensors[1].Read();
  std::vector<double> y(result.count());
  if (tensors.size() > 3) {
    const std::vector<double> bias = tensors[2].Read();
    const int64_t plane = Product(result.shape, 2);
    for (size_t i = 0; i < y.size(); ++i) y[i] = bias[i / plane % bias.size()];
  }
  convolution.ForEachProduct([&](int64_t i, int64_t k, int64_t o) { y[o] += w[k] * x[i]; });
  result.Write(y);
}

// The tensors are the result's gradient, the input, the filter, and the one gradient asked for.
void Backpropagate(const Convolution& convolution, bool to_filter, const Tensors& tensors) {
  const std::vector<double> dy = tensors[0].Read(), other = tensors[to_filter ? 1 : 2].Read();
  std::vector<double> sums(tensors[3].count());
  convolution.ForEachProduct([&](int64_t i, int64_t k, int64_t o) {
    sums[to_filter ? k : i] += dy[o] * other[to_filter ? i : k];
  });
  tensors[3].Write(sums);
}

template <typename Combine>
std::vector<double> Pool(const Window& window, const Tensors& tensors, double identity,
                         Combine combine) {
  const Tensor& result = tensors[1];
  const std::vector<double> x = tensors[0].Read();
  std::vector<double> y(result.count(), identity);
  for (int64_t plane = 0; plane < Product(result.shape, 0, 2); ++plane) {
    const double* in = x.data() + plane * Product(tensors[0].shape, 2);
    double* out = y.data() + plane * Product(result.shape, 2);
    for (int64_t tap = 0; tap < window.y.window * window.x.window; ++tap) {
      window.ForTap(result.shape, tap,
                    [=](int64_t o, int64_t i) { out[o] = combine(out[o], in[i]); });
    }
  }
  return y;
}

// Divides each window's value by its number of cells.
std::vector<double> Averaged(std::vector<double> values, const Shape& shape, const Window& window,
                             bool count_padding, int64_t divisor) {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] /= divisor ? divisor
                         : window.y.Taps(i / shape[3] % shape[2], count_padding) *
                               window.x.Taps(i % shape[3], count_padding);
  }
  return values;
}

// Adds each window's value to each of its cells.
std::vector<double> Spread(const std::vector<double>& values, const Shape& shape,
                           const Window& window) {
  const int64_t in_plane = window.y.input * window.x.input, out_plane = Product(shape, 2);
  std::vector<double> sums(Product(shape, 0, 2) * in_plane);
  for (int64_t plane = 0; plane < Product(shape, 0, 2); ++plane) {
    for (int64_t tap = 0; tap < window.y.window * window.x.window; ++tap) {
      window.ForTap(shape, tap, [&](int64_t o, int64_t i) {
        sums[plane * in_plane + i] += values[plane * out_plane + o];
      });
    }
  }
  return sums;
}

void CheckPoolPadding(const Window& window) {
  for (const Slide& slide : {window.y, window.x}) {
    Require(std::max(slide.before, slide.after) <= slide.window / 2, kBadArgument,
            "the padding is more than half of the window");
  }
}

}  // namespace

extern "C" int aclnnConvolutionGetWorkspaceSize(const aclTensor* input, const aclTensor* filter,
                                                const aclTensor* bias, const aclIntArray* strides,
                                                const aclIntArray* padding,
                                                const aclIntArray* dilations, bool transposed,
                                                const aclIntArray*, int64_t groups, aclTensor* out,
                                                int8_t precision, uint64_t* bytes,
                                                aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    const Tensor w = TensorOf(filter);
    const Convolution convolution =
        CheckConvolution(TensorOf(input), w, TensorOf(out), strides, padding, dilations, transposed,
                         groups, precision);
    Op op = {{input, filter},
             {out},
             [=](const Tensors& tensors, uint8_t*) { Convolve(convolution, tensors); },
             static_cast<uint64_t>(w.count() * w.element_bytes())};
    if (bias != nullptr) {
      Require(TensorOf(bias).shape == Shape{w.shape[0]} && TensorOf(bias).is_real(), kBadArgument,
              "the bias must have a value for each channel");
      op.inputs.push_back(bias);
    }
    return op;
  });
}
KILN_SECOND_PHASE(aclnnConvolution)

extern "C" int aclnnConvolutionBackwardGetWorkspaceSize(
    const aclTensor* dy, const aclTensor* input, const aclTensor* filter, const aclIntArray*,
    const aclIntArray* strides, const aclIntArray* padding, const aclIntArray* dilations,
    bool transposed, const aclIntArray* output_padding, int groups, const aclBoolArray* wanted,
    int8_t precision, aclTensor* input_gradient, aclTensor* filter_gradient, aclTensor*,
    uint64_t* bytes, aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    const std::vector<bool> mask = FlagsOf(wanted);
    Require(mask.size() == 3 && mask[0] != mask[1] && !mask[2], kBadArgument,
            "the stand-in computes the gradient of either the input or the filter");
    Require(Pair(output_padding) == Shape{0, 0}, kBadArgument, "the output padding must be zero");
    const Convolution convolution =
        CheckConvolution(TensorOf(input), TensorOf(filter), TensorOf(dy), strides, padding,
                         dilations, transposed, groups, precision);
    const bool to_filter = mask[1];
    const aclTensor* out = to_filter ? filter_gradient : input_gradient;
    Require(TensorOf(out).shape == (to_filter ? convolution.filter : convolution.input) &&
                TensorOf(out).type == TensorOf(dy).type,
            kBadArgument, "the gradient does not match its operand");
    return Op{{dy, input, filter}, {out}, [=](const Tensors& tensors, uint8_t*) {
                Backpropagate(convolution, to_filter, tensors);
              }};
  });
}
KILN_SECOND_PHASE(aclnnConvolutionBackward)

extern "C" int aclnnMaxPoolGetWorkspaceSize(const aclTensor* input, const aclIntArray* size,
                                            const aclIntArray* strides, int64_t automatic_padding,
                                            const aclIntArray* padding,
                                            const aclIntArray* dilations, int64_t round_up,
                                            aclTensor* out, uint64_t* bytes,
                                            aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    Require(automatic_padding == 0 && Product(IntegersOf(dilations)) == 1, kBadArgument,
            "there is no automatic padding and no dilation");
    // Four values are top, left, bottom and right.
    Shape pads = IntegersOf(padding);
    pads = pads.size() == 4 ? Shape{pads[0], pads[2], pads[1], pads[3]} : BothSides(Pair(padding));
    const Window window = CheckWindow(TensorOf(input), TensorOf(out), -1, Pair(size), Pair(strides),
                                      {1, 1}, pads, round_up);
    CheckPoolPadding(window);
    return Op{{input}, {out}, [=](const Tensors& tensors, uint8_t*) {
                tensors[1].Write(Pool(window, tensors, -INFINITY,
                                      [](double a, double b) { return a > b || a != a ? a : b; }));
              }};
  });
}
KILN_SECOND_PHASE(aclnnMaxPool)

extern "C" int aclnnAvgPool2dGetWorkspaceSize(const aclTensor* input, const aclIntArray* size,
                                              const aclIntArray* strides,
                                              const aclIntArray* padding, bool round_up,
                                              bool count_padding, int64_t divisor, int8_t,
                                              aclTensor* out, uint64_t* bytes,
                                              aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    const Window window = CheckWindow(TensorOf(input), TensorOf(out), -1, Pair(size), Pair(strides),
                                      {1, 1}, BothSides(Pair(padding)), round_up);
    CheckPoolPadding(window);
    return Op{{input}, {out}, [=](const Tensors& tensors, uint8_t*) {
                tensors[1].Write(Averaged(Pool(window, tensors, 0, std::plus()), tensors[1].shape,
                                          window, count_padding, divisor));
              }};
  });
}
KILN_SECOND_PHASE(aclnnAvgPool2d)

extern "C" int aclnnAvgPool2dBackwardGetWorkspaceSize(
    const aclTensor* dy, const aclTensor* input, const aclIntArray* size,
    const aclIntArray* strides, const aclIntArray* padding, bool round_up, bool count_padding,
    int64_t divisor, int8_t, aclTensor* out, uint64_t* bytes, aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    const Window window = CheckWindow(TensorOf(out), TensorOf(dy), -1, Pair(size), Pair(strides),
                                      {1, 1}, BothSides(Pair(padding)), round_up);
    CheckPoolPadding(window);
    Require(TensorOf(input).shape == TensorOf(out).shape, kBadArgument,
            "the gradient does not match the input");
    return Op{
        {dy, input}, {out}, [=](const Tensors& tensors, uint8_t*) {
          const Shape& shape = tensors[0].shape;
          tensors[2].Write(Spread(
              Averaged(tensors[0].Read(), shape, window, count_padding, divisor), shape, window));
        }};
  });
}
KILN_SECOND_PHASE(aclnnAvgPool2dBackward)

}  // namespace kiln::ascend_sim
