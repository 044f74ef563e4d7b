#include "runtime/cpu/library_operands.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/threads.h"

namespace kiln {

using Argument = LibraryCall::Argument;
using Layout = dnnl::memory::desc;

Window View::Evaluate(SizeEvaluator& sizes) const {
  return {{buffer, sizes.Value(offset * ByteSize(type.dtype))},
          sizes.Sizes(type.shape),
          sizes.Values(strides)};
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

int ThreadsFor(double cycles) {
  return WorkShares(TeamSize(), std::min(cycles, 1e18)).workers() > 1 ? TeamSize() : 1;
}

LoadedStep LoadLibraryStep(const std::array<View, 3>& views,
                           std::function<double(const Operands&)> depth,
                           std::function<void(const Operands&, LibraryCall&)> build) {
  return [views, depth = std::move(depth), build = std::move(build)](
             SizeEvaluator& sizes) -> absl::StatusOr<std::unique_ptr<PreparedStep>> {
    const Operands operands{views[0].Evaluate(sizes), views[1].Evaluate(sizes),
                            views[2].Evaluate(sizes)};
    ABSL_RETURN_IF_ERROR(sizes.status());
    constexpr double kProductsPerCycle = 16;
    const int threads =
        ThreadsFor(operands.result.SizeFrom(0) * depth(operands) / kProductsPerCycle);
    auto call = std::make_unique<LibraryCall>(threads);
    if (operands.result.empty()) return call;
    try {
      const ScopedTeamSize team(threads);
      if (operands.left.empty() || operands.right.empty()) {
        call->AddZeroFill(operands.result);
      } else {
        build(operands, *call);
      }
      return call;
    } catch (const std::exception& error) {
      return ToStatus(error);
    }
  };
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
  return {window.sizes, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

Window DenseCopy(const Window& operand, LibraryCall& call) {
  Window dense = call.ReserveDense(operand.sizes);
  call.AddCopy(operand, dense);
  return dense;
}

Argument InLayout(int role, const Layout& layout, Window operand, LibraryCall& call) {
  if (!operand.is_nested()) operand = DenseCopy(operand, call);
  const Argument given{role, operand.Describe(), operand.start};
  if (given.layout == layout) return given;
  const Argument reordered{role, layout, call.Reserve(layout.get_size())};
  call.AddReorder(given, reordered);
  return reordered;
}

void AddPrimitiveInto(const Window& result, int role, const Layout& layout,
                      const dnnl::primitive_desc_base& description, std::vector<Argument> arguments,
                      LibraryCall& call) {
  const Window plain = result.is_nested() ? result : call.ReserveDense(result.sizes);
  const Argument wanted{role, plain.Describe(), plain.start};
  const bool in_place = layout == wanted.layout;
  const Argument written{role, layout, in_place ? plain.start : call.Reserve(layout.get_size())};
  arguments.push_back(written);
  call.AddPrimitive(description, std::move(arguments));
  if (!in_place) call.AddReorder(written, wanted);
  if (!result.is_nested()) call.AddCopy(plain, result);
}

}  // namespace kiln
