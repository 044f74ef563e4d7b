#ifndef KILN_TESTS_ASCEND_SIM_ACLNN_OP_H_
#define KILN_TESTS_ASCEND_SIM_ACLNN_OP_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "tests/ascend_sim/acl/driver.h"
#include "tests/ascend_sim/aclnn/aclnn.h"

// What an op is written with. It is all defined in libnnopbase.so.
namespace kiln::ascend_sim {

inline constexpr int kNullArgument = 161001;
inline constexpr int kBadArgument = 161002;

using Shape = std::vector<int64_t>;

int64_t Product(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX);

struct Tensor {
  static constexpr char kKind[] = "tensor";
  static constexpr int kInvalid = kBadArgument;

  int64_t rank() const { return shape.size(); }
  int64_t count() const { return Product(shape); }
  int64_t element_bytes() const;
  // Float, float16 or bfloat16.
  bool is_real() const;

  // These four are for an op's work, and trap outside the card's allocations. The elements are in
  // row-major order.
  std::vector<uint8_t> ReadBytes() const;
  void WriteBytes(const std::vector<uint8_t>& bytes) const;
  // Of a real tensor, or for reading also one of int32 or int64.
  std::vector<double> Read() const;
  void Write(const std::vector<double>& values) const;

  Shape shape, strides;
  int64_t offset;
  aclDataType type;
  aclFormat format;
  uint64_t address;
  // Set at launch.
  int device = 0;
};

Tensor TensorOf(const aclTensor* handle);
Shape IntegersOf(const aclIntArray* handle);
std::vector<bool> FlagsOf(const aclBoolArray* handle);

// Inputs, then outputs.
using Tensors = std::vector<Tensor>;

struct Op {
  std::vector<const aclTensor*> inputs, outputs;
  // Runs when its turn in the stream comes. The workspace is poisoned before and after.
  std::function<void(const Tensors& tensors, uint8_t* workspace)> work;
  uint64_t workspace_bytes = 0;
  bool can_repeat = true;
};

// The first phase: `describe` checks the op's arguments. `call` ends in "GetWorkspaceSize".
int Prepare(const char* call, uint64_t* workspace_bytes, aclOpExecutor** executor,
            absl::FunctionRef<Op()> describe);

// The second phase.
int Execute(const char* call, void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
            aclrtStream stream);

#define KILN_SECOND_PHASE(name)                                                 \
  extern "C" int name(void* workspace, uint64_t bytes, aclOpExecutor* executor, \
                      aclrtStream stream) {                                     \
    return Execute(#name, workspace, bytes, executor, stream);                  \
  }

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_ACLNN_OP_H_
