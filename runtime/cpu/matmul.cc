// Matrix products, as calls of oneDNN. An operand is used where it lies if a fast implementation
// takes its strides, and goes through scratch memory if not.

#include <algorithm>
#include <utility>
#include <vector>

#include "proto/kernel.pb.h"
#include "runtime/cpu/product.h"

namespace kiln {
namespace {

using Layout = dnnl::memory::desc;
using MatMul = dnnl::matmul::primitive_desc;

// oneDNN does not cut a long sum to fit the cache, and loses up to a third of its speed on it.
constexpr int64_t kMaxUncutDepth = 2048;
constexpr int64_t kCutDepth = 512;
// A weight is packed as for this many rows, so that every batch size shares one copy.
constexpr int64_t kTypicalRows = 256;

int RowAxis(const Window& matrices) { return matrices.sizes.size() - 2; }

void DropAxis(Product& product, int axis) {
  for (Window* window : {&product.left, &product.right, &product.result}) {
    window->sizes.erase(window->sizes.begin() + axis);
    window->strides.erase(window->strides.begin() + axis);
  }
}

// Makes a batch of products with one right operand into one product of more rows, if the rows
// follow on evenly in memory.
bool MergeIntoRows(Product& product, int axis) {
  auto& [left, right, result, epilogue, may_pack] = product;
  const int rows = axis + 1;
  const auto follows_on = [&](const Window& window) {
    return window.sizes[rows] == 1 ||
           window.strides[axis] == window.strides[rows] * window.sizes[rows];
  };
  if (rows != RowAxis(result) || right.sizes[axis] != 1 || left.sizes[axis] == 1 ||
      !follows_on(left) || !follows_on(result)) {
    return false;
  }
  for (Window* window : {&left, &result}) {
    if (window->sizes[rows] == 1) window->strides[rows] = window->strides[axis];
    window->sizes[rows] *= window->sizes[axis];
  }
  return true;
}

// Drops the batch dimensions that it can, and turns a stride of 0 into oneDNN's kind of broadcast
// wherever the other operand still spans the dimension.
void SimplifyBatches(Product& product) {
  auto& [left, right, result, epilogue, may_pack] = product;
  for (int axis = RowAxis(result) - 1; axis >= 0; --axis) {
    if (right.strides[axis] == 0 && left.sizes[axis] > 1) right.sizes[axis] = 1;
    if (left.strides[axis] == 0 && right.sizes[axis] > 1) left.sizes[axis] = 1;
    if (result.sizes[axis] == 1 || MergeIntoRows(product, axis)) DropAxis(product, axis);
  }
}

// Whether the window holds row-major matrices, or column-major ones if those will do.
bool HoldsMatrices(const Window& window, bool may_be_transposed) {
  const int rows = RowAxis(window), columns = rows + 1;
  if (!window.is_nested()) return false;
  if (window.sizes[columns] == 1 || window.strides[columns] == 1) return true;
  return may_be_transposed && window.sizes[rows] > 1 && window.strides[rows] == 1;
}

// The transpose of a product is the product of the transposes, the other way round.
void MakeResultRowMajor(Product& product) {
  if (product.epilogue.bias || HoldsMatrices(product.result, false)) return;
  std::swap(product.left, product.right);
  product.may_pack = false;
  for (Window* window : {&product.left, &product.right, &product.result}) {
    std::swap(window->sizes[RowAxis(*window)], window->sizes.back());
    std::swap(window->strides[RowAxis(*window)], window->strides.back());
  }
}

// Null if oneDNN refuses the operands.
MatMul Describe(const Product& product, const Layout& right) {
  const Window& result = product.result;
  Window bias{.sizes = std::vector<int64_t>(result.sizes.size(), 1)};
  bias.strides = bias.sizes;
  bias.sizes.back() = result.sizes.back();
  return {LibraryCall::Engine(),
          product.left.Describe(),
          right,
          product.epilogue.bias ? bias.Describe() : Layout(),
          result.Describe(),
          product.epilogue.Attributes(result.Describe()),
          /*allow_empty=*/true};
}

void Add(const MatMul& matmul, const Product& product, LibraryCall& call) {
  std::vector<LibraryCall::Argument> arguments = {
      {DNNL_ARG_SRC, matmul.src_desc(), product.left.start},
      {DNNL_ARG_WEIGHTS, matmul.weights_desc(), product.right.start},
      {DNNL_ARG_DST, matmul.dst_desc(), product.result.start}};
  if (const auto& bias = product.epilogue.bias) {
    arguments.push_back({DNNL_ARG_BIAS, matmul.bias_desc(), *bias});
  }
  call.AddPrimitive(matmul, std::move(arguments));
}

bool AddWithPackedWeight(const Product& product, LibraryCall& call) {
  if (!product.may_pack || RowAxis(product.result) > 0) return false;
  const int64_t depth = product.right.sizes[0], columns = product.right.sizes[1];
  const DType dtype = product.right.dtype;
  const MatMul typical = Describe({.left = {{}, {kTypicalRows, depth}, {depth, 1}, dtype},
                                   .result = {{}, {kTypicalRows, columns}, {columns, 1}, dtype}},
                                  AnyLayout(product.right));
  // A narrow weight would be mostly padding.
  if (!IsFast(typical) ||
      typical.weights_desc().get_size() > 2 * ByteSize(dtype) * product.right.SizeFrom(0)) {
    return false;
  }
  const MatMul matmul = Describe(product, typical.weights_desc());
  if (!IsFast(matmul)) return false;
  call.RequirePacked(product.right, matmul.weights_desc());
  Add(matmul, product, call);
  return true;
}

// The part of each sum from `begin`, added to the parts before it.
Product PartOf(Product product, int64_t begin, int64_t depth) {
  auto& [left, right, result, epilogue, may_pack] = product;
  if (begin + depth < left.sizes.back()) epilogue.relu = false;
  if (begin > 0) epilogue = {.relu = epilogue.relu, .accumulates = true};
  left.start.byte_offset += begin * left.strides.back() * sizeof(float);
  right.start.byte_offset += begin * right.strides[RowAxis(right)] * sizeof(float);
  left.sizes.back() = right.sizes[RowAxis(right)] = depth;
  return product;
}

// False if oneDNN has no fast code for these strides.
bool AddIfFast(const Product& product, LibraryCall& call) {
  if (AddWithPackedWeight(product, call)) return true;
  const int64_t depth = product.left.sizes.back();
  const bool cuts = product.result.dtype == DType::kFloat32 && depth > kMaxUncutDepth &&
                    product.result.sizes.back() >= 64 && HoldsMatrices(product.left, false) &&
                    HoldsMatrices(product.right, false);
  const int64_t step = cuts ? std::max(kCutDepth, depth / 128) : depth;
  for (int64_t begin = 0; begin < depth; begin += step) {
    const Product part = PartOf(product, begin, std::min(step, depth - begin));
    const MatMul matmul = Describe(part, part.right.Describe());
    if (!IsFast(matmul)) return false;
    Add(matmul, part, call);
  }
  return true;
}

// The last resort: dense copies, fully broadcast, with one batch dimension.
void BuildFlatMatMul(Product product, LibraryCall& call) {
  const Window result = product.result;
  const int batch_rank = RowAxis(result);
  int64_t batch = 1;
  for (int axis = 0; axis < batch_rank; ++axis) {
    batch *= result.sizes[axis];
    for (Window* operand : {&product.left, &product.right}) {
      if (std::exchange(operand->sizes[axis], result.sizes[axis]) == 1) operand->strides[axis] = 0;
    }
  }
  const auto flatten = [&](const Window& dense) -> Window {
    const int64_t rows = dense.sizes[batch_rank], columns = dense.sizes.back();
    return {dense.start, {batch, rows, columns}, {rows * columns, columns, 1}, dense.dtype};
  };
  const Window dense_result = call.ReserveDense(result.sizes, result.dtype);
  const Product flat{flatten(DenseCopy(product.left, call)),
                     flatten(DenseCopy(product.right, call)), flatten(dense_result),
                     product.epilogue};
  Add(Describe(flat, flat.right.Describe()), flat, call);
  call.AddCopy(dense_result, result);
}

void BuildInOneType(const Product& product, LibraryCall& call) {
  const auto& [left, right, result, epilogue, may_pack] = product;
  for (const bool keep_strides : {true, false}) {
    if (result.sizes.size() > DNNL_MAX_NDIMS) break;
    LibraryCall attempt = call;
    const bool keeps_right = keep_strides && HoldsMatrices(right, true);
    const bool in_place = keep_strides && HoldsMatrices(result, false);
    const Product placed{
        keep_strides && HoldsMatrices(left, true) ? left : DenseCopy(left, attempt),
        keeps_right ? right : DenseCopy(right, attempt),
        in_place ? result : attempt.ReserveDense(result.sizes, result.dtype), epilogue,
        may_pack && keeps_right};
    if (!AddIfFast(placed, attempt)) continue;
    if (!in_place) attempt.AddCopy(placed.result, result);
    call = std::move(attempt);
    return;
  }
  BuildFlatMatMul(product, call);
}

bool CpuMultipliesBfloat16() {
  const auto needed = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

void BuildMatMul(Product product, LibraryCall& call) {
  MakeResultRowMajor(product);
  SimplifyBatches(product);
  if (product.result.dtype == DType::kFloat32 || CpuMultipliesBfloat16()) {
    return BuildInOneType(product, call);
  }
  const auto convert = [&](const Window& from, const Window& to) {
    call.AddReorder({DNNL_ARG_FROM, from.Describe(), from.start},
                    {DNNL_ARG_TO, to.Describe(), to.start});
  };
  const Product wide{call.ReserveDense(product.left.sizes), call.ReserveDense(product.right.sizes),
                     call.ReserveDense(product.result.sizes)};
  convert(product.left, wide.left);
  convert(product.right, wide.right);
  BuildInOneType(wide, call);
  convert(wide.result, product.result);
}

}  // namespace

LoadedStep LoadMatMul(const v1::MatMulStep& step, int buffer_count, SizeParser& parser,
                      const TensorType* weight) {
  const int rank = step.result().strides_size();
  const DType dtype = step.result().type().dtype() == v1::BFLOAT16 && !step.has_epilogue()
                          ? DType::kBfloat16
                          : DType::kFloat32;
  const auto read = [&](const v1::View& view) {
    return ReadView(view, rank, buffer_count, parser, dtype);
  };
  parser.Require(!step.epilogue().has_residual(), "a MatMul cannot add a residual");
  return LoadProduct({read(step.left()), read(step.right()), read(step.result())},
                     PostOps::Read(step.epilogue(), buffer_count, parser), weight,
                     {.bias_axis = rank - 1,
                      .depth = [](const Product& product) { return product.left.sizes.back(); },
                      .build = BuildMatMul});
}

}  // namespace kiln
