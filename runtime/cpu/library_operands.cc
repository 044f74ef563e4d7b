#include "runtime/cpu/library_operands.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "proto/kernel.pb.h"
#include "runtime/cpu/threads.h"

namespace kiln {

using Argument = LibraryCall::Argument;
using Layout = dnnl::memory::desc;

Window View::Evaluate(SizeEvaluator& sizes) const {
  return {{buffer, sizes.Value(offset * ByteSize(type.dtype))},
          sizes.Sizes(type.shape),
          sizes.Values(strides),
          type.dtype};
}

View ReadView(const v1::View& view, int rank, int buffer_count, SizeParser& parser, DType dtype) {
  parser.Require(static_cast<DType>(view.type().dtype()) == dtype,
                 "a view has the wrong element type");
  parser.Require(view.buffer() >= 0 && view.buffer() < buffer_count && rank >= 2 &&
                     view.type().shape_size() == rank && view.strides_size() == rank,
                 "a view does not fit its step");
  return {view.buffer(), parser.Parse(view.type()), parser.Parse(view.offset()),
          parser.ParseAll(view.strides())};
}

bool IsFast(const dnnl::primitive_desc_base& description) {
  return description && !std::string_view(description.impl_info_str()).starts_with("ref");
}

int ThreadsFor(double cycles) {
  return WorkShares(TeamSize(), std::min(cycles, 1e18)).workers() > 1 ? TeamSize() : 1;
}

ConvolutionGeometry::ConvolutionGeometry(const v1::ConvolutionStep& step, SizeParser& parser)
    : groups(step.groups()) {
  const int axes = step.strides_size();
  const bool fits = axes >= 1 && axes <= 3 && step.dilations_size() == axes &&
                    step.padding_size() == 2 * axes && groups > 0;
  parser.Require(fits, "a convolution lacks strides, dilations, padding or groups");
  for (int i = 0; fits && i < axes; ++i) {
    strides.push_back(step.strides(i));
    gaps.push_back(step.dilations(i) - 1);
    before.push_back(step.padding(2 * i));
    after.push_back(step.padding(2 * i + 1));
  }
}

Window SplitGroups(Window filter, int64_t groups) {
  if (groups == 1) return filter;
  filter.sizes[0] /= groups;
  filter.strides.insert(filter.strides.begin(), filter.strides[0] * filter.sizes[0]);
  filter.sizes.insert(filter.sizes.begin(), groups);
  return filter;
}

bool HasChannelsLast(const Window& image) {
  return image.sizes[1] > 1 && image.strides[1] == 1 && image.SizeFrom(2) > 1;
}

Layout ImageLayout(const Window& image, bool channels_last) {
  using enum dnnl::memory::format_tag;
  constexpr dnnl::memory::format_tag kTags[][2] = {{ncw, nwc}, {nchw, nhwc}, {ncdhw, ndhwc}};
  return {image.sizes, dnnl::memory::data_type::f32, kTags[image.sizes.size() - 3][channels_last]};
}

Layout AnyLayout(const Window& window) {
  return {window.sizes, window.library_type(), dnnl::memory::format_tag::any};
}

Window DenseCopy(const Window& operand, LibraryCall& call) {
  Window dense = call.ReserveDense(operand.sizes, operand.dtype);
  call.AddCopy(operand, dense);
  return dense;
}

Argument InLayout(int role, const Layout& layout, Window operand, LibraryCall& call) {
  if (!operand.is_nested()) operand = DenseCopy(operand, call);
  if (operand.IsIn(layout)) return {role, layout, operand.start};
  const Argument reordered{role, layout, call.Reserve(layout.get_size())};
  call.AddReorder({role, operand.Describe(), operand.start}, reordered);
  return reordered;
}

void AddPrimitiveInto(const Window& result, int role, const Layout& layout,
                      const dnnl::primitive_desc_base& description, std::vector<Argument> arguments,
                      LibraryCall& call) {
  const Window plain = result.is_nested() ? result : call.ReserveDense(result.sizes);
  const Argument wanted{role, plain.Describe(), plain.start};
  const bool in_place = plain.IsIn(layout);
  const Argument written{role, layout, in_place ? plain.start : call.Reserve(layout.get_size())};
  arguments.push_back(written);
  call.AddPrimitive(description, std::move(arguments));
  if (!in_place) call.AddReorder(written, wanted);
  if (!result.is_nested()) call.AddCopy(plain, result);
}

}  // namespace kiln
