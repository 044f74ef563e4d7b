// The built-in ops that pick or place elements by index, and running sums. An index out of range is
// a fault of the device.

#include <cstring>
#include <utility>
#include <vector>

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

// The bits of an integer tensor's elements, in which sums and products wrap.
std::vector<uint64_t> ReadWords(const Tensor& tensor) {
  const std::vector<uint8_t> dense = tensor.ReadBytes();
  const int64_t bytes = tensor.element_bytes();
  std::vector<uint64_t> words(tensor.count());
  for (size_t i = 0; i < words.size(); ++i) std::memcpy(&words[i], &dense[i * bytes], bytes);
  return words;
}

void WriteWords(const Tensor& tensor, const std::vector<uint64_t>& words) {
  const int64_t bytes = tensor.element_bytes();
  std::vector<uint8_t> dense(words.size() * bytes);
  for (size_t i = 0; i < words.size(); ++i) std::memcpy(&dense[i * bytes], &words[i], bytes);
  tensor.WriteBytes(dense);
}

void CheckArithmeticType(const Tensor& tensor) {
  Require(tensor.type != ACL_UINT16 && tensor.type != ACL_UINT32 && tensor.type != ACL_UINT64,
          kBadArgument, "the only unsigned type is uint8");
}

enum Reduction : int64_t { kReplace, kAdd, kMultiply };

template <typename T>
std::vector<T> Scatter(std::vector<T> table, const std::vector<T>& updates, int64_t axis,
                       int64_t reduction, const Tensors& tensors) {
  const std::vector<double> indices = tensors[1].Read();
  const int64_t size = tensors[0].shape[axis], picks = tensors[1].shape[axis];
  const int64_t inner = Product(tensors[0].shape, axis + 1);
  for (size_t i = 0; i < indices.size(); ++i) {
    T& to = table[(i / inner / picks * size + CheckIndex(indices[i], size)) * inner + i % inner];
    to = reduction == kAdd        ? to + updates[i]
         : reduction == kMultiply ? to * updates[i]
                                  : updates[i];
  }
  return table;
}

Op DescribeScatter(const aclTensor* table, int64_t axis, const aclTensor* indices,
                   const aclTensor* updates, int64_t reduction, const aclTensor* out) {
  const Tensor x = TensorOf(table), index = TensorOf(indices), u = TensorOf(updates);
  axis = CheckOperands(x, axis, index, TensorOf(out));
  CheckArithmeticType(x);
  Require(reduction >= kReplace && reduction <= kMultiply, kBadArgument, "unknown reduction");
  Require(TensorOf(out).shape == x.shape && u.type == x.type && index.rank() == x.rank(),
          kBadArgument, "the operands do not match");
  Shape shape = x.shape;
  shape[axis] = index.shape[axis];
  Require(index.shape == shape && u.shape == shape, kBadArgument,
          "the stand-in takes only indices that span the other axes");
  return Op{{table, indices, updates}, {out}, [=](const Tensors& all, uint8_t*) {
              if (all[0].is_real()) {
                return all[3].Write(Scatter(all[0].Read(), all[2].Read(), axis, reduction, all));
              }
              WriteWords(all[3],
                         Scatter(ReadWords(all[0]), ReadWords(all[2]), axis, reduction, all));
            }};
}

template <typename T>
std::vector<T> Scan(std::vector<T> values, const Shape& shape, int64_t axis, bool exclusive,
                    bool reverse) {
  const int64_t size = shape[axis], inner = Product(shape, axis + 1);
  for (int64_t line = 0; line < Product(shape, 0, axis) * inner; ++line) {
    T sum = 0;
    for (int64_t i = 0; i < size; ++i) {
      T& value =
          values[(line / inner * size + (reverse ? size - 1 - i : i)) * inner + line % inner];
      const T earlier = std::exchange(sum, sum + value);
      value = exclusive ? earlier : sum;
    }
  }
  return values;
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

extern "C" int aclnnScatterGetWorkspaceSize(const aclTensor* table, int64_t axis,
                                            const aclTensor* indices, const aclTensor* updates,
                                            int64_t reduction, aclTensor* out, uint64_t* bytes,
                                            aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor,
                 [&] { return DescribeScatter(table, axis, indices, updates, reduction, out); });
}
KILN_SECOND_PHASE(aclnnScatter)

extern "C" int aclnnScatterAddGetWorkspaceSize(const aclTensor* table, int64_t axis,
                                               const aclTensor* indices, const aclTensor* updates,
                                               aclTensor* out, uint64_t* bytes,
                                               aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor,
                 [&] { return DescribeScatter(table, axis, indices, updates, kAdd, out); });
}
KILN_SECOND_PHASE(aclnnScatterAdd)

extern "C" int aclnnCumsumV2GetWorkspaceSize(const aclTensor* input, int64_t axis, bool exclusive,
                                             bool reverse, aclTensor* out, uint64_t* bytes,
                                             aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    const Tensor x = TensorOf(input), y = TensorOf(out);
    CheckArithmeticType(x);
    Require(x.shape == y.shape && x.type == y.type && x.type != ACL_BOOL, kBadArgument,
            "the tensors must hold numbers, of one type and shape");
    Require(axis >= 0 && axis < x.rank(), kBadArgument, "there is no axis ", axis);
    return Op{{input}, {out}, [=](const Tensors& all, uint8_t*) {
                if (x.is_real()) {
                  return all[1].Write(Scan(all[0].Read(), x.shape, axis, exclusive, reverse));
                }
                WriteWords(all[1], Scan(ReadWords(all[0]), x.shape, axis, exclusive, reverse));
              }};
  });
}
KILN_SECOND_PHASE(aclnnCumsumV2)

}  // namespace kiln::ascend_sim
