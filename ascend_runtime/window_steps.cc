// Convolutions, poolings and their gradients, by CANN's ops.

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "ascend_runtime/op_step.h"
#include "ascend_runtime/steps.h"
#include "proto/kernel.pb.h"

namespace kiln::npu {
namespace {

constexpr int64_t kNotTransposed = 0;

// CANN's windows have two axes here, so one that has only a width gets a height of 1.
template <typename Range>
Integers WithHeight(const Range& widths, int64_t height = 1) {
  Integers values(widths.begin(), widths.end());
  if (values.size() == 1) values.insert(values.begin(), height);
  return values;
}

OpTensor AsImage(OpTensor tensor) {
  if (tensor.shape.size() == 4) return tensor;
  tensor.strides.insert(tensor.strides.begin() + 2, tensor.strides[2] * tensor.shape[2]);
  tensor.shape.insert(tensor.shape.begin() + 2, 1);
  return tensor;
}

// For an operand of which an op reads only the shape.
OpTensor ShapedLike(OpTensor result) {
  result.written = false;
  return result;
}

struct Geometry {
  Integers strides, padding, dilations;
  int64_t groups;
};

Geometry ReadGeometry(const v1::ConvolutionStep& step, const StepScope& scope) {
  const int axes = step.strides_size();
  scope.parser.Require((axes == 1 || axes == 2) && step.padding_size() == 2 * axes &&
                           step.input().strides_size() == axes + 2 &&
                           step.filter().strides_size() == axes + 2 &&
                           step.result().strides_size() == axes + 2,
                       "a convolution needs one or two spatial axes, and their padding");
  // CANN takes top, bottom, left and right, or else height and width.
  Integers padding(step.padding().begin(), step.padding().end());
  while (padding.size() < 4) padding.insert(padding.begin(), 0);
  if (padding[0] == padding[1] && padding[2] == padding[3]) padding = {padding[0], padding[2]};
  return {WithHeight(step.strides()), padding, WithHeight(step.dilations()), step.groups()};
}

// The schedule sends only windows that these ops can describe.
std::vector<OpArgument> PoolingArguments(const v1::PoolingStep& step, const Integers& head,
                                         const OpTensor& image, const OpTensor& pooled) {
  const Integers window = WithHeight(step.window()), strides = WithHeight(step.strides());
  constexpr int64_t kRoundDown = 0, kNoAutomaticPadding = 0, kNoDivisor = 0;
  if (step.reduction() == v1::PoolingStep::MAX) {
    Integers padding = head;
    for (const int i : {0, 1}) {
      const int64_t end = (pooled.shape[2 + i] - 1) * strides[i] + window[i] - head[i];
      padding.push_back(std::max<int64_t>(end - image.shape[2 + i], 0));
    }
    return {image,   window,         strides,    kNoAutomaticPadding,
            padding, Integers{1, 1}, kRoundDown, pooled};
  }
  const int64_t counts_padding = step.reduction() == v1::PoolingStep::PADDED_MEAN;
  if (!step.has_image_gradient()) {
    return {image,          window,     strides,        head,  kRoundDown,
            counts_padding, kNoDivisor, kKeepPrecision, pooled};
  }
  return {pooled,     ShapedLike(image), window,     strides,        head,
          kRoundDown, counts_padding,    kNoDivisor, kKeepPrecision, image};
}

}  // namespace

absl::StatusOr<LoadedStep> LoadStep(const v1::ConvolutionStep& step, const StepScope& scope) {
  const Geometry geometry = ReadGeometry(step, scope);
  ABSL_ASSIGN_OR_RETURN(const OpCall op, FindOp(scope, "aclnnConvolution"));
  return LoadProduct(
      {&step.input(), &step.filter(), &step.result()}, acl::Format::kNchw, scope,
      [op, geometry](const OpTensor& input, const OpTensor& filter, const OpTensor& result) {
        return WithArguments(
            op,
            {AsImage(input), AsImage(filter), /*bias*/ kNoTensor, geometry.strides,
             geometry.padding, geometry.dilations, kNotTransposed,
             /*output padding*/ Integers{0, 0}, geometry.groups, AsImage(result), kKeepPrecision});
      });
}

absl::StatusOr<LoadedStep> LoadStep(const v1::ConvolutionGradientStep& step,
                                    const StepScope& scope) {
  const v1::ConvolutionStep& forward = step.convolution();
  const Geometry geometry = ReadGeometry(forward, scope);
  ABSL_ASSIGN_OR_RETURN(const OpCall op, FindOp(scope, "aclnnConvolutionBackward"));
  const bool of_filter = step.of_filter();
  const auto build = [=](const OpTensor& dy, const OpTensor& other, const OpTensor& result) {
    const OpTensor gradient = AsImage(result), known = AsImage(other);
    const OpArgument wanted = gradient, unwanted = kNoTensor;
    return WithArguments(
        op, {AsImage(dy), of_filter ? known : ShapedLike(gradient),
             of_filter ? ShapedLike(gradient) : known, /*bias sizes*/ Integers{dy.shape[1]},
             geometry.strides, geometry.padding, geometry.dilations, kNotTransposed,
             /*output padding*/ Integers{0, 0}, geometry.groups,
             OutputMask{!of_filter, of_filter, false}, kKeepPrecision,
             of_filter ? unwanted : wanted, of_filter ? wanted : unwanted, /*of a bias*/ unwanted});
  };
  if (of_filter) {
    return LoadProduct({&forward.result(), &forward.input(), &forward.filter()}, acl::Format::kNchw,
                       scope, build, {0, 1, 2, 2});
  }
  return LoadProduct({&forward.result(), &forward.filter(), &forward.input()}, acl::Format::kNchw,
                     scope, build, {0, 2, 1, 2});
}

absl::StatusOr<LoadedStep> LoadStep(const v1::PoolingStep& step, const StepScope& scope) {
  const bool is_gradient = step.has_image_gradient();
  const bool is_mean = step.reduction() >= v1::PoolingStep::MEAN;
  const v1::View& whole = is_gradient ? step.image_gradient() : step.image();
  const int axes = step.window_size();
  scope.parser.Require((is_mean || (step.reduction() == v1::PoolingStep::MAX && !is_gradient)) &&
                           (axes == 1 || axes == 2) && step.strides_size() == axes &&
                           step.head_size() == axes && whole.strides_size() == axes + 2 &&
                           step.pooled().strides_size() == axes + 2,
                       "a pooling is not one of CANN's");
  const View image = ReadView(whole, acl::Format::kNchw, is_gradient, scope);
  const View pooled = ReadView(step.pooled(), acl::Format::kNchw, !is_gradient, scope);
  const std::vector<Dim> head = scope.parser.ParseAll(step.head());
  ABSL_ASSIGN_OR_RETURN(const OpCall op, FindOp(scope, is_gradient ? "aclnnAvgPool2dBackward"
                                                       : is_mean   ? "aclnnAvgPool2d"
                                                                   : "aclnnMaxPool"));
  return [=, &machine = scope.machine](SizeEvaluator& sizes) -> Prepared {
    const OpTensor x = AsImage(image.Evaluate(sizes)), y = AsImage(pooled.Evaluate(sizes));
    const Integers before = WithHeight(sizes.Sizes(head), 0);
    ABSL_RETURN_IF_ERROR(sizes.status());
    return PrepareCall(machine, WithArguments(op, PoolingArguments(step, before, x, y)),
                       is_gradient ? std::vector{pooled.buffer, image.buffer, image.buffer}
                                   : std::vector{image.buffer, pooled.buffer});
  };
}

}  // namespace kiln::npu
