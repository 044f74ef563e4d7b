// A convolution's two gradients, as calls of oneDNN.

#include "proto/kernel.pb.h"
#include "runtime/cpu/product.h"
#include "runtime/cpu/step.h"

namespace kiln {
namespace {

using Layout = dnnl::memory::desc;
constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;

// Images that have their channels last stay so, if there is a fast implementation for that.
// Otherwise oneDNN chooses.
template <typename Gradient>
Gradient Describe(const ConvolutionGeometry& geometry, const Window& input, const Window& filter,
                  const Window& output) {
  const auto describe = [&](const Layout& image, const Layout& result, bool allow_empty) {
    const auto& [strides, gaps, before, after, groups] = geometry;
    const dnnl::convolution_forward::primitive_desc forward(
        LibraryCall::Engine(), dnnl::prop_kind::forward_training, kDirect, image, AnyLayout(filter),
        result, strides, gaps, before, after, LibraryCall::Attributes(), allow_empty);
    if (!forward) return Gradient();
    return Gradient(LibraryCall::Engine(), kDirect, image, AnyLayout(filter), result, strides, gaps,
                    before, after, forward, LibraryCall::Attributes(), allow_empty);
  };
  if (HasChannelsLast(input) || HasChannelsLast(output)) {
    Gradient gradient = describe(ImageLayout(input, true), ImageLayout(output, true), true);
    if (IsFast(gradient)) return gradient;
  }
  return describe(AnyLayout(input), AnyLayout(output), false);
}

void BuildInputGradient(const ConvolutionGeometry& geometry, const Product& operands,
                        LibraryCall& call) {
  const Window &dy = operands.left, filter = SplitGroups(operands.right, geometry.groups);
  const auto gradient = Describe<dnnl::convolution_backward_data::primitive_desc>(
      geometry, operands.result, filter, dy);
  AddPrimitiveInto(operands.result, DNNL_ARG_DIFF_SRC, gradient.diff_src_desc(), gradient,
                   {InLayout(DNNL_ARG_DIFF_DST, gradient.diff_dst_desc(), dy, call),
                    InLayout(DNNL_ARG_WEIGHTS, gradient.weights_desc(), filter, call)},
                   call);
}

void BuildFilterGradient(const ConvolutionGeometry& geometry, const Product& operands,
                         LibraryCall& call) {
  const Window &dy = operands.left, &input = operands.right;
  const Window filter = SplitGroups(operands.result, geometry.groups);
  const auto gradient =
      Describe<dnnl::convolution_backward_weights::primitive_desc>(geometry, input, filter, dy);
  AddPrimitiveInto(filter, DNNL_ARG_DIFF_WEIGHTS, gradient.diff_weights_desc(), gradient,
                   {InLayout(DNNL_ARG_DIFF_DST, gradient.diff_dst_desc(), dy, call),
                    InLayout(DNNL_ARG_SRC, gradient.src_desc(), input, call)},
                   call);
}

}  // namespace

LoadedStep LoadConvolutionGradient(const v1::ConvolutionGradientStep& step, int buffer_count,
                                   SizeParser& parser) {
  const v1::ConvolutionStep& convolution = step.convolution();
  const ConvolutionGeometry geometry(convolution, parser);
  const auto read = [&](const v1::View& view) {
    return ReadView(view, geometry.rank(), buffer_count, parser);
  };
  const View input = read(convolution.input()), filter = read(convolution.filter());
  const bool of_filter = step.of_filter();
  return LoadProduct(
      {read(convolution.result()), of_filter ? input : filter, of_filter ? filter : input}, {},
      nullptr,
      {.depth =
           [of_filter](const Product& operands) {
             const Window& weights = of_filter ? operands.result : operands.right;
             return operands.left.SizeFrom(0) * weights.SizeFrom(1) /
                    (operands.result.SizeFrom(0) + 1);
           },
       .build =
           [geometry, of_filter](const Product& operands, LibraryCall& call) {
             (of_filter ? BuildFilterGradient : BuildInputGradient)(geometry, operands, call);
           }});
}

}  // namespace kiln
