// Convolutions, as calls of oneDNN. Its fastest code takes images channels-last, and filters in a
// layout of its own choice. An operand in another layout goes through scratch memory.

#include <functional>
#include <utility>
#include <vector>

#include "proto/kernel.pb.h"
#include "runtime/cpu/product.h"

namespace kiln {
namespace {

using Layout = dnnl::memory::desc;

void BuildConvolution(const ConvolutionGeometry& geometry, const Product& product,
                      LibraryCall& call) {
  const Window &input = product.left, &result = product.result;
  const PostOps& epilogue = product.epilogue;
  const Window filter = SplitGroups(product.right, geometry.groups);
  const Layout bias = epilogue.bias ? Window{{}, {result.sizes[1]}, {1}}.Describe() : Layout();
  const Layout layout = ImageLayout(result, true);
  const dnnl::convolution_forward::primitive_desc convolution(
      LibraryCall::Engine(), dnnl::prop_kind::forward_inference,
      dnnl::algorithm::convolution_direct, ImageLayout(input, true), AnyLayout(filter), bias,
      layout, geometry.strides, geometry.gaps, geometry.before, geometry.after,
      epilogue.Attributes(layout));

  std::vector arguments = {InLayout(DNNL_ARG_SRC, convolution.src_desc(), input, call)};
  if (product.may_pack) {
    call.RequirePacked(filter, convolution.weights_desc());
    arguments.push_back({DNNL_ARG_WEIGHTS, convolution.weights_desc(), filter.start});
  } else {
    arguments.push_back(InLayout(DNNL_ARG_WEIGHTS, convolution.weights_desc(), filter, call));
  }
  if (epilogue.bias) arguments.push_back({DNNL_ARG_BIAS, bias, *epilogue.bias});
  if (epilogue.residual) {
    const Window residual{*epilogue.residual, result.sizes, result.strides};
    arguments.push_back(InLayout(PostOps::kResidualRole, layout, residual, call));
  }
  AddPrimitiveInto(result, DNNL_ARG_DST, layout, convolution, std::move(arguments), call);
}

}  // namespace

LoadedStep LoadConvolution(const v1::ConvolutionStep& step, int buffer_count, SizeParser& parser,
                           const TensorType* weight) {
  const ConvolutionGeometry geometry(step, parser);
  const auto read = [&](const v1::View& view) {
    return ReadView(view, geometry.rank(), buffer_count, parser);
  };
  return LoadProduct({read(step.input()), read(step.filter()), read(step.result())},
                     PostOps::Read(step.epilogue(), buffer_count, parser), weight,
                     {.depth = [](const Product& product) { return product.right.SizeFrom(1); },
                      .build = std::bind_front(BuildConvolution, geometry)});
}

}  // namespace kiln
