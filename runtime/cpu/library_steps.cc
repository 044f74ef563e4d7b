// Matrix products and convolutions, as calls of oneDNN. An operand is used where it lies if a fast
// implementation takes its strides, and goes through scratch memory if not.

#include <algorithm>
#include <string_view>
#include <utility>

#include "proto/kernel.pb.h"
#include "runtime/cpu/library_call.h"
#include "runtime/cpu/library_operands.h"
#include "runtime/cpu/step.h"

namespace kiln {
namespace {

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

void BuildConvolution(const ConvolutionGeometry& geometry, const Operands& operands,
                      LibraryCall& call) {
  const Window &input = operands.left, &result = operands.result;
  const Window filter = SplitGroups(operands.right, geometry.groups);
  const dnnl::convolution_forward::primitive_desc convolution(
      LibraryCall::Engine(), dnnl::prop_kind::forward_inference,
      dnnl::algorithm::convolution_direct, AnyLayout(input), AnyLayout(filter), AnyLayout(result),
      geometry.strides, geometry.gaps, geometry.before, geometry.after, LibraryCall::Attributes());
  AddPrimitiveInto(result, DNNL_ARG_DST, convolution.dst_desc(), convolution,
                   {InLayout(DNNL_ARG_SRC, convolution.src_desc(), input, call),
                    InLayout(DNNL_ARG_WEIGHTS, convolution.weights_desc(), filter, call)},
                   call);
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
  const ConvolutionGeometry geometry(step, parser);
  const auto read = [&](const v1::View& view) {
    return ReadView(view, geometry.rank(), buffer_count, parser);
  };
  return LoadLibraryStep(
      {read(step.input()), read(step.filter()), read(step.result())},
      [](const Operands& operands) { return operands.right.SizeFrom(1); },
      [geometry](const Operands& operands, LibraryCall& call) {
        BuildConvolution(geometry, operands, call);
      });
}

}  // namespace kiln
