// Matrix products and convolutions, as calls of oneDNN. An operand is used where it lies if a fast
// implementation takes its strides, and goes through scratch memory if not.

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/library_call.h"
#include "runtime/cpu/step.h"
#include "runtime/cpu/threads.h"

namespace kiln {
namespace {

using Argument = LibraryCall::Argument;
using Layout = dnnl::memory::desc;

struct View {
  int buffer;
  Shape shape;
  Dim offset;
  std::vector<Dim> strides;

  Window Evaluate(SizeEvaluator& sizes) const {
    return {
        {buffer, sizes.Value(offset * sizeof(float))}, sizes.Sizes(shape), sizes.Values(strides)};
  }
};

View ReadView(const v1::View& view, int rank, int buffer_count, SizeParser& parser) {
  parser.Require(view.type().dtype() == v1::FLOAT32, "a library call takes float32 only");
  parser.Require(view.buffer() >= 0 && view.buffer() < buffer_count && rank >= 2 &&
                     view.type().shape_size() == rank && view.strides_size() == rank,
                 "a view does not fit its step");
  return {view.buffer(), parser.Parse(view.type()).shape, parser.Parse(view.offset()),
          parser.ParseAll(view.strides())};
}

// Both kinds of step sum products of elements of two operands.
struct Operands {
  Window left, right, result;
};

// The whole team or one thread, as for a loop nest. Each result sums `depth` products.
int ThreadsFor(const Window& result, double depth) {
  constexpr double kProductsPerCycle = 16;
  double cycles = depth / kProductsPerCycle;
  for (const int64_t size : result.sizes) cycles *= size;
  return WorkShares(TeamSize(), std::min(cycles, 1e18)).workers() > 1 ? TeamSize() : 1;
}

// Deals with empty operands and exceptions. `depth` counts the products in each result, and
// `build` adds the work to a call.
template <typename Depth, typename Build>
LoadedStep LoadLibraryStep(std::array<View, 3> views, Depth depth, Build build) {
  return [=](SizeEvaluator& sizes) -> absl::StatusOr<std::unique_ptr<PreparedStep>> {
    const Operands operands{views[0].Evaluate(sizes), views[1].Evaluate(sizes),
                            views[2].Evaluate(sizes)};
    ABSL_RETURN_IF_ERROR(sizes.status());
    const int threads = ThreadsFor(operands.result, depth(operands));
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

Window DenseCopy(const Window& operand, LibraryCall& call) {
  Window dense = call.ReserveDense(operand.sizes);
  call.AddCopy(operand, dense);
  return dense;
}

// Drops batch dimensions of one element, and turns a stride of 0 into oneDNN's kind of broadcast
// wherever the other operand still spans the dimension.
Operands SimplifyBatches(Operands operands) {
  auto& [left, right, result] = operands;
  for (int axis = result.sizes.size() - 3; axis >= 0; --axis) {
    if (right.strides[axis] == 0 && left.sizes[axis] > 1) right.sizes[axis] = 1;
    if (left.strides[axis] == 0 && right.sizes[axis] > 1) left.sizes[axis] = 1;
    if (result.sizes[axis] != 1) continue;
    for (Window* window : {&left, &right, &result}) {
      window->sizes.erase(window->sizes.begin() + axis);
      window->strides.erase(window->strides.begin() + axis);
    }
  }
  return operands;
}

// Null if oneDNN refuses the operands.
dnnl::matmul::primitive_desc DescribeMatMul(const Operands& operands) {
  if (operands.result.sizes.size() > DNNL_MAX_NDIMS) return {};
  return {LibraryCall::Engine(),      operands.left.Describe(),  operands.right.Describe(),
          operands.result.Describe(), LibraryCall::Attributes(), /*allow_empty=*/true};
}

bool IsFast(const dnnl::matmul::primitive_desc& matmul) {
  return matmul && !std::string_view(matmul.impl_info_str()).starts_with("ref");
}

void AddMatMul(const dnnl::matmul::primitive_desc& matmul, const Operands& operands,
               LibraryCall& call) {
  call.AddPrimitive(matmul, {{DNNL_ARG_SRC, matmul.src_desc(), operands.left.start},
                             {DNNL_ARG_WEIGHTS, matmul.weights_desc(), operands.right.start},
                             {DNNL_ARG_DST, matmul.dst_desc(), operands.result.start}});
}

// Whether the window holds row-major matrices, or column-major ones if those will do.
bool HoldsMatrices(const Window& window, bool may_be_transposed) {
  const int columns = window.sizes.size() - 1, rows = columns - 1;
  if (!window.is_nested()) return false;
  if (window.sizes[columns] == 1 || window.strides[columns] == 1) return true;
  return may_be_transposed && window.sizes[rows] > 1 && window.strides[rows] == 1;
}

// The last resort: dense copies, fully broadcast, with one batch dimension.
void BuildFlatMatMul(Operands operands, LibraryCall& call) {
  const Window result = operands.result;
  const int batch_rank = result.sizes.size() - 2;
  int64_t batch = 1;
  for (int axis = 0; axis < batch_rank; ++axis) {
    batch *= result.sizes[axis];
    for (Window* operand : {&operands.left, &operands.right}) {
      if (std::exchange(operand->sizes[axis], result.sizes[axis]) == 1) operand->strides[axis] = 0;
    }
  }
  const auto flatten = [&](const Window& dense) -> Window {
    const int64_t rows = dense.sizes[batch_rank], columns = dense.sizes.back();
    return {dense.start, {batch, rows, columns}, {rows * columns, columns, 1}};
  };
  const Window dense_result = call.ReserveDense(result.sizes);
  const Operands flat{flatten(DenseCopy(operands.left, call)),
                      flatten(DenseCopy(operands.right, call)), flatten(dense_result)};
  AddMatMul(DescribeMatMul(flat), flat, call);
  call.AddCopy(dense_result, result);
}

void BuildMatMul(const Operands& given, LibraryCall& call) {
  const Operands simple = SimplifyBatches(given);
  const auto& [left, right, result] = simple;
  for (const bool keep_strides : {true, false}) {
    LibraryCall attempt = call;
    const bool in_place = keep_strides && HoldsMatrices(result, false);
    const Operands operands{
        keep_strides && HoldsMatrices(left, true) ? left : DenseCopy(left, attempt),
        keep_strides && HoldsMatrices(right, true) ? right : DenseCopy(right, attempt),
        in_place ? result : attempt.ReserveDense(result.sizes)};
    const dnnl::matmul::primitive_desc matmul = DescribeMatMul(operands);
    if (!IsFast(matmul)) continue;
    AddMatMul(matmul, operands, attempt);
    if (!in_place) attempt.AddCopy(operands.result, result);
    call = std::move(attempt);
    return;
  }
  BuildFlatMatMul(simple, call);
}

// oneDNN wants the groups as a dimension of their own.
Window SplitGroups(Window filter, int64_t groups) {
  if (groups == 1) return filter;
  filter.sizes[0] /= groups;
  filter.strides.insert(filter.strides.begin(), filter.strides[0] * filter.sizes[0]);
  filter.sizes.insert(filter.sizes.begin(), groups);
  return filter;
}

Layout AnyLayout(const Window& window) {
  return {window.sizes, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

// The operand in the layout that a primitive has chosen.
Argument InLayout(int role, const Layout& layout, Window operand, LibraryCall& call) {
  if (!operand.is_nested()) operand = DenseCopy(operand, call);
  const Argument given{role, operand.Describe(), operand.start};
  if (given.layout == layout) return given;
  const Argument reordered{role, layout, call.Reserve(layout.get_size())};
  call.AddReorder(given, reordered);
  return reordered;
}

void BuildConvolution(const v1::ConvolutionStep& step, const Operands& operands,
                      LibraryCall& call) {
  const Window &input = operands.left, &result = operands.result;
  const Window filter = SplitGroups(operands.right, step.groups());
  const dnnl::convolution_forward::primitive_desc convolution(
      LibraryCall::Engine(), dnnl::prop_kind::forward_inference,
      dnnl::algorithm::convolution_direct, AnyLayout(input), AnyLayout(filter), AnyLayout(result),
      {step.strides(0), step.strides(1)}, {step.dilations(0) - 1, step.dilations(1) - 1},
      {step.padding(0), step.padding(2)}, {step.padding(1), step.padding(3)},
      LibraryCall::Attributes());

  const Window plain = result.is_nested() ? result : call.ReserveDense(result.sizes);
  const Argument wanted{DNNL_ARG_DST, plain.Describe(), plain.start};
  const Layout layout = convolution.dst_desc();
  const bool in_place = layout == wanted.layout;
  const Argument written{DNNL_ARG_DST, layout,
                         in_place ? plain.start : call.Reserve(layout.get_size())};
  call.AddPrimitive(
      convolution, {InLayout(DNNL_ARG_SRC, convolution.src_desc(), input, call),
                    InLayout(DNNL_ARG_WEIGHTS, convolution.weights_desc(), filter, call), written});
  if (!in_place) call.AddReorder(written, wanted);
  if (!result.is_nested()) call.AddCopy(plain, result);
}

}  // namespace

LoadedStep LoadMatMul(const v1::MatMulStep& step, int buffer_count, SizeParser& parser) {
  const auto read = [&](const v1::View& view) {
    return ReadView(view, step.result().strides_size(), buffer_count, parser);
  };
  return LoadLibraryStep(
      {read(step.left()), read(step.right()), read(step.result())},
      [](const Operands& operands) { return operands.left.sizes.back(); }, BuildMatMul);
}

LoadedStep LoadConvolution(const v1::ConvolutionStep& step, int buffer_count, SizeParser& parser) {
  parser.Require(step.strides_size() == 2 && step.dilations_size() == 2 &&
                     step.padding_size() == 4 && step.groups() > 0,
                 "a convolution lacks strides, dilations, padding or groups");
  const auto read = [&](const v1::View& view) { return ReadView(view, 4, buffer_count, parser); };
  return LoadLibraryStep(
      {read(step.input()), read(step.filter()), read(step.result())},
      [](const Operands& operands) {
        const std::vector<int64_t>& filter = operands.right.sizes;
        return 1.0 * filter[1] * filter[2] * filter[3];
      },
      [step](const Operands& operands, LibraryCall& call) {
        BuildConvolution(step, operands, call);
      });
}

}  // namespace kiln
