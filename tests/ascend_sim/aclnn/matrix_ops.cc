// The built-in matrix products. They sum in double.

#include <algorithm>

#include "tests/ascend_sim/aclnn/op.h"

namespace kiln::ascend_sim {
namespace {

// The real ops' needs vary. Asking for some makes a caller provide it.
constexpr uint64_t kWorkspaceBytes = 1056;

// Gives a batch of matrices the result's batch axes, by repeating it.
Tensor Expand(Tensor operand, const Shape& result) {
  operand.shape.insert(operand.shape.begin(), result.size() - operand.shape.size(), 1);
  operand.strides.insert(operand.strides.begin(), result.size() - operand.strides.size(), 0);
  for (size_t axis = 0; axis + 2 < result.size(); ++axis) {
    if (operand.shape[axis] == result[axis]) continue;
    Require(operand.shape[axis] == 1, kBadArgument, "the batch axes do not match");
    operand.shape[axis] = result[axis];
    operand.strides[axis] = 0;
  }
  return operand;
}

void Multiply(const Tensors& tensors, uint8_t*) {
  const Tensor& result = tensors[2];
  const std::vector<double> a = Expand(tensors[0], result.shape).Read();
  const std::vector<double> b = Expand(tensors[1], result.shape).Read();
  const int64_t rows = result.shape.end()[-2], columns = result.shape.back();
  const int64_t depth = tensors[0].shape.back();
  std::vector<double> c(result.count());
  // A band of b's rows stays in the cache while all of a passes by.
  constexpr int64_t kBand = 32;
  for (int64_t band = 0; band < depth && !c.empty(); band += kBand) {
    for (int64_t row = 0; row < c.size() / columns; ++row) {
      double* sums = &c[row * columns];
      for (int64_t k = band; k < std::min(band + kBand, depth); ++k) {
        const double factor = a[row * depth + k];
        const double* terms = &b[(row / rows * depth + k) * columns];
        for (int64_t j = 0; j < columns; ++j) sums[j] += factor * terms[j];
      }
    }
  }
  result.Write(c);
}

Op Describe(const aclTensor* left, const aclTensor* right, const aclTensor* out, int8_t precision,
            int min_rank, int max_rank) {
  const Tensor a = TensorOf(left), b = TensorOf(right), c = TensorOf(out);
  for (const Tensor* tensor : {&a, &b, &c}) {
    Require(tensor->is_real() && tensor->type == a.type, kBadArgument,
            "the tensors must share one of the types float, float16 and bfloat16");
    Require(tensor->rank() >= min_rank && tensor->rank() <= max_rank, kBadArgument,
            "the tensors must have ", min_rank, " to ", max_rank, " axes");
    Require(tensor->format == ACL_FORMAT_ND, kBadArgument, "the format must be ND");
  }
  Require(precision == 0, kBadArgument, "the stand-in only keeps the operands' precision");
  Require(c.rank() == std::max(a.rank(), b.rank()) && a.shape.back() == b.shape.end()[-2] &&
              c.shape.end()[-2] == a.shape.end()[-2] && c.shape.back() == b.shape.back(),
          kBadArgument, "the shapes do not match");
  Expand(a, c.shape);
  Expand(b, c.shape);
  return {{left, right}, {out}, Multiply, kWorkspaceBytes};
}

}  // namespace

extern "C" int aclnnMatmulGetWorkspaceSize(const aclTensor* left, const aclTensor* right,
                                           aclTensor* out, int8_t precision, uint64_t* bytes,
                                           aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor,
                 [&] { return Describe(left, right, out, precision, 2, 6); });
}
KILN_SECOND_PHASE(aclnnMatmul)

extern "C" int aclnnBatchMatMulGetWorkspaceSize(const aclTensor* left, const aclTensor* right,
                                                aclTensor* out, int8_t precision, uint64_t* bytes,
                                                aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor,
                 [&] { return Describe(left, right, out, precision, 3, 3); });
}
KILN_SECOND_PHASE(aclnnBatchMatMul)

}  // namespace kiln::ascend_sim
