// The built-in ops that pick elements by index. An index out of range is a fault of the device.

#include <cstring>

#include "tests/ascend_sim/aclnn/op.h"

namespace kiln::ascend_sim {
namespace {

int64_t CheckOperands(const Tensor& table, int64_t axis, const Tensor& indices, const Tensor& out) {
  Require(indices.type == ACL_INT32 || indices.type == ACL_INT64, kBadArgument,
          "the indices must be int32 or int64");
  Require(out.type == table.type, kBadArgument, "the result must have the input's type");
  Require(axis >= -table.rank() && axis < table.rank(), kBadArgument, "there is no axis ", axis);
  return axis < 0 ? axis + table.rank() : axis;
}

int64_t CheckIndex(double index, int64_t size) {
  if (index < 0 || index >= size) Trap("the index ", index, " is outside ", size, " elements");
  return index;
}

// Whole slices along the axis.
void PickSlices(int64_t axis, const Tensors& tensors) {
  const Tensor& table = tensors[0];
  const std::vector<uint8_t> in = table.ReadBytes();
  const std::vector<double> indices = tensors[1].Read();
  const int64_t size = table.shape[axis];
  const int64_t slice = Product(table.shape, axis + 1) * table.element_bytes();
  std::vector<uint8_t> out;
  for (int64_t outer = 0; outer < Product(table.shape, 0, axis); ++outer) {
    for (const double index : indices) {
      const uint8_t* from = in.data() + (outer * size + CheckIndex(index, size)) * slice;
      out.insert(out.end(), from, from + slice);
    }
  }
  tensors[2].WriteBytes(out);
}

// One element for each index.
void PickElements(int64_t axis, const Tensors& tensors) {
  Tensor table = tensors[0];
  const int64_t size = table.shape[axis], bytes = table.element_bytes();
  table.shape = tensors[1].shape;
  const int64_t picks = std::exchange(table.shape[axis], size);
  const int64_t inner = Product(table.shape, axis + 1);
  const std::vector<uint8_t> in = table.ReadBytes();
  const std::vector<double> indices = tensors[1].Read();
  std::vector<uint8_t> out(indices.size() * bytes);
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t from =
        (i / inner / picks * size + CheckIndex(indices[i], size)) * inner + i % inner;
    std::memcpy(&out[i * bytes], &in[from * bytes], bytes);
  }
  tensors[2].WriteBytes(out);
}

}  // namespace

extern "C" int aclnnGatherV2GetWorkspaceSize(const aclTensor* table, int64_t axis,
                                             const aclTensor* indices, aclTensor* out,
                                             uint64_t* bytes, aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    const Tensor x = TensorOf(table), index = TensorOf(indices), y = TensorOf(out);
    axis = CheckOperands(x, axis, index, y);
    Shape shape = x.shape;
    shape.insert(shape.erase(shape.begin() + axis), index.shape.begin(), index.shape.end());
    Require(y.shape == shape, kBadArgument, "the result has the wrong shape");
    return Op{
        {table, indices}, {out}, [=](const Tensors& all, uint8_t*) { PickSlices(axis, all); }};
  });
}
KILN_SECOND_PHASE(aclnnGatherV2)

extern "C" int aclnnGatherGetWorkspaceSize(const aclTensor* table, int64_t axis,
                                           const aclTensor* indices, aclTensor* out,
                                           uint64_t* bytes, aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    const Tensor x = TensorOf(table), index = TensorOf(indices), y = TensorOf(out);
    axis = CheckOperands(x, axis, index, y);
    Require(y.shape == index.shape && index.rank() == x.rank(), kBadArgument,
            "the shapes do not match");
    for (int other = 0; other < x.rank(); ++other) {
      Require(other == axis || index.shape[other] <= x.shape[other], kBadArgument,
              "the indices are larger than the input");
    }
    return Op{
        {table, indices}, {out}, [=](const Tensors& all, uint8_t*) { PickElements(axis, all); }};
  });
}
KILN_SECOND_PHASE(aclnnGather)

}  // namespace kiln::ascend_sim
