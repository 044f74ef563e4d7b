// Tensors and arrays.

#include <algorithm>
#include <cstring>

#include "tests/ascend_sim/acl/memory.h"
#include "tests/ascend_sim/aclnn/op.h"
#include "tests/ascend_sim/core/element.h"

namespace kiln::ascend_sim {
namespace {

constexpr uint64_t kMaxRank = 8;

struct IntArray {
  static constexpr char kKind[] = "int_array";
  static constexpr int kInvalid = kBadArgument;

  Shape values;
};

struct BoolArray {
  static constexpr char kKind[] = "bool_array";
  static constexpr int kInvalid = kBadArgument;

  std::vector<bool> values;
};

Shape ToShape(const int64_t* values, uint64_t count) {
  return count == 0 ? Shape() : Shape(&NotNull(values, kNullArgument), values + count);
}

// How many elements the storage must have.
int64_t Reach(const Tensor& tensor) {
  if (tensor.count() == 0) return 0;
  int64_t last = tensor.offset;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return last + 1;
}

// Calls `visit` for each run of adjacent elements, with their memory, their position in bytes among
// the dense elements, and their size.
void ForEachRun(const Tensor& tensor, absl::FunctionRef<void(uint8_t*, int64_t, int64_t)> visit) {
  const int64_t count = tensor.count(), bytes = tensor.element_bytes();
  if (count == 0) return;
  uint8_t* memory =
      DeviceBytes(tensor.device, tensor.address, Reach(tensor) * bytes, kVectorCoreException);
  int outer = tensor.rank();
  int64_t run = 1;
  while (outer > 0 && tensor.strides[outer - 1] == run) run *= tensor.shape[--outer];
  Shape index(outer);
  for (int64_t done = 0, offset = tensor.offset; done < count; done += run) {
    visit(memory + offset * bytes, done * bytes, run * bytes);
    for (int axis = outer - 1; axis >= 0; --axis) {
      offset += tensor.strides[axis];
      if (++index[axis] < tensor.shape[axis]) break;
      offset -= tensor.strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

Type RealType(aclDataType type) {
  return type == ACL_FLOAT ? Type::kFloat : type == ACL_FLOAT16 ? Type::kHalf : Type::kBfloat;
}

}  // namespace

int64_t Product(const Shape& shape, size_t begin, size_t end) {
  int64_t product = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) product *= shape[axis];
  return product;
}

int64_t Tensor::element_bytes() const {
  switch (type) {
    case ACL_BOOL:
    case ACL_INT8:
    case ACL_UINT8:
      return 1;
    case ACL_FLOAT16:
    case ACL_BF16:
    case ACL_INT16:
    case ACL_UINT16:
      return 2;
    case ACL_FLOAT:
    case ACL_INT32:
    case ACL_UINT32:
      return 4;
    case ACL_DOUBLE:
    case ACL_INT64:
    case ACL_UINT64:
    case ACL_COMPLEX64:
      return 8;
    case ACL_COMPLEX128:
      return 16;
    default:
      Fail(kBadArgument, "unknown data type ", static_cast<int>(type));
  }
}

bool Tensor::is_real() const {
  return type == ACL_FLOAT || type == ACL_FLOAT16 || type == ACL_BF16;
}

std::vector<uint8_t> Tensor::ReadBytes() const {
  std::vector<uint8_t> dense(count() * element_bytes());
  ForEachRun(*this, [&](uint8_t* memory, int64_t position, int64_t bytes) {
    std::memcpy(&dense[position], memory, bytes);
  });
  return dense;
}

void Tensor::WriteBytes(const std::vector<uint8_t>& dense) const {
  ForEachRun(*this, [&](uint8_t* memory, int64_t position, int64_t bytes) {
    std::memcpy(memory, &dense[position], bytes);
  });
}

std::vector<double> Tensor::Read() const {
  const std::vector<uint8_t> dense = ReadBytes();
  const int64_t bytes = element_bytes();
  std::vector<double> values(count());
  for (size_t i = 0; i < values.size(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &dense[i * bytes], bytes);
    values[i] = is_real() ? Decode(RealType(type), bits) : SignExtend(bits, bytes * 8);
  }
  return values;
}

void Tensor::Write(const std::vector<double>& values) const {
  const int64_t bytes = element_bytes();
  std::vector<uint8_t> dense(values.size() * bytes);
  for (size_t i = 0; i < values.size(); ++i) {
    const uint64_t bits = Encode(RealType(type), values[i]);
    std::memcpy(&dense[i * bytes], &bits, bytes);
  }
  WriteBytes(dense);
}

Tensor TensorOf(const aclTensor* handle) {
  Require(handle != nullptr, kNullArgument, "a tensor is null");
  const Tensor tensor = *Find<Tensor>(handle);
  Require(tensor.rank() <= kMaxRank, kBadArgument, "a tensor has more than ", kMaxRank, " axes");
  return tensor;
}

Shape IntegersOf(const aclIntArray* handle) {
  Require(handle != nullptr, kNullArgument, "an array is null");
  return Find<IntArray>(handle)->values;
}

std::vector<bool> FlagsOf(const aclBoolArray* handle) {
  Require(handle != nullptr, kNullArgument, "an array is null");
  return Find<BoolArray>(handle)->values;
}

extern "C" aclTensor* aclCreateTensor(const int64_t* shape, uint64_t rank, aclDataType type,
                                      const int64_t* strides, int64_t offset, aclFormat format,
                                      const int64_t* storage_shape, uint64_t storage_rank,
                                      void* data) {
  void* handle = nullptr;
  Serve(__func__, [&] {
    const auto tensor =
        std::make_shared<Tensor>(ToShape(shape, rank), ToShape(strides, rank), offset, type, format,
                                 reinterpret_cast<uint64_t>(data));
    const auto negative = [](int64_t number) { return number < 0; };
    Require(offset >= 0 && std::ranges::none_of(tensor->shape, negative) &&
                std::ranges::none_of(tensor->strides, negative),
            kBadArgument, "a size, a stride or the offset is negative");
    Require(tensor->address % tensor->element_bytes() == 0, kBadArgument, "the data is misaligned");
    const int64_t stored = Product(ToShape(storage_shape, storage_rank));
    Require(Reach(*tensor) <= stored, kBadArgument, "the view needs ", Reach(*tensor),
            " elements, and the storage has ", stored);
    handle = Add(tensor);
  });
  return static_cast<aclTensor*>(handle);
}

extern "C" aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count) {
  void* handle = nullptr;
  Serve(__func__, [&] { handle = Add(std::make_shared<IntArray>(ToShape(values, count))); });
  return static_cast<aclIntArray*>(handle);
}

extern "C" aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count) {
  void* handle = nullptr;
  Serve(__func__, [&] {
    handle = Add(
        std::make_shared<BoolArray>(std::vector(&NotNull(values, kNullArgument), values + count)));
  });
  return static_cast<aclBoolArray*>(handle);
}

extern "C" int aclDestroyBoolArray(const aclBoolArray* array) {
  return Serve(__func__, [&] { Remove<BoolArray>(array); });
}

extern "C" int aclDestroyTensor(const aclTensor* tensor) {
  return Serve(__func__, [&] { Remove<Tensor>(tensor); });
}

extern "C" int aclDestroyIntArray(const aclIntArray* array) {
  return Serve(__func__, [&] { Remove<IntArray>(array); });
}

}  // namespace kiln::ascend_sim
