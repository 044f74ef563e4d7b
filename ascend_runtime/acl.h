// The part of CANN's C interface that Kiln uses, so that Kiln builds without CANN. acl_check.cc
// holds it against Huawei's own header.

#ifndef KILN_ASCEND_RUNTIME_ACL_H_
#define KILN_ASCEND_RUNTIME_ACL_H_

#include <cstddef>
#include <cstdint>

namespace kiln::acl {

// The results that Kiln tells apart.
enum Error : int {
  kSuccess = 0,
  kInvalidParameter = 100000,
  kAlreadyInitialized = 100002,
  kRuntimeInvalidParameter = 107000,
  kInvalidDevice = 107001,
  kWaitTimeout = 107019,
  kTaskTimeout = 107020,
  kBadAllocation = 200000,
  kUnsupported = 200001,
  kRuntimeUnsupported = 207000,
  kOutOfMemory = 207001,
  kOutOfStreams = 207008,
  kAiCoreTimeout = 507014,
  kAiCoreException = 507015,
  kAiCpuTimeout = 507017,
  kAiCpuException = 507018,
  kVectorCoreTimeout = 507034,
  kVectorCoreException = 507035,
  kSynchronizeTimeout = 507046,
  kMemoryError = 507053,
  kEccError = 507054,

  // aclnn's.
  kOpNullArgument = 161001,
  kOpInvalidArgument = 161002,
  kOpShapeInference = 561001,
  kOpNoKernel = 561003,
  kOpNoOppPath = 561107,
  kOpNoKernelPackage = 561112,
};

enum class DataType : int {
  kFloat = 0,
  kFloat16 = 1,
  kInt8 = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 6,
  kUint16 = 7,
  kUint32 = 8,
  kInt64 = 9,
  kUint64 = 10,
  kDouble = 11,
  kBool = 12,
  kComplex64 = 16,
  kBfloat16 = 27,
};
enum class Format : int { kNchw = 0, kNd = 2 };
enum class DeviceAttribute : int { kVectorCores = 201 };
enum class MallocPolicy : int { kHugeFirst = 0 };
enum class MemoryKind : int { kHbm = 1 };
enum class CopyKind : int { kToDevice = 1, kToHost = 2 };

struct BinaryOption {
  enum class Type : int { kLazyLoad = 1, kMagic = 2 };

  Type type;
  uint32_t value;
  uint32_t reserved[3];
};
struct BinaryOptions {
  BinaryOption* options;
  size_t count;
};
inline constexpr uint32_t kVectorCoreMagic = 0x41415246;

using Context = void*;
using Stream = void*;
using Binary = void*;
using Function = void*;
struct LaunchConfig;
struct Placeholder;
struct Tensor;
struct IntArray;
struct BoolArray;
struct OpExecutor;

// The second phase of every aclnn op.
using OpLaunch = int(void* workspace, uint64_t workspace_bytes, OpExecutor*, Stream);

// clang-format off
#define KILN_ACL_RUNTIME_FUNCTIONS(X)                                                              \
  X(aclInit, int(const char* config))                                                              \
  X(aclFinalize, int())                                                                            \
  X(aclGetRecentErrMsg, const char*())                                                             \
  X(aclrtGetSocName, const char*())                                                                \
  X(aclrtGetDeviceCount, int(uint32_t*))                                                           \
  X(aclrtSetDevice, int(int32_t))                                                                  \
  X(aclrtResetDevice, int(int32_t))                                                                \
  X(aclrtGetDeviceInfo, int(uint32_t, DeviceAttribute, int64_t*))                                  \
  X(aclrtGetMemInfo, int(MemoryKind, size_t* free, size_t* total))                                 \
  X(aclrtGetHardwareSyncAddr, int(void**))                                                         \
  X(aclrtCreateContext, int(Context*, int32_t))                                                    \
  X(aclrtSetCurrentContext, int(Context))                                                          \
  X(aclrtDestroyContext, int(Context))                                                             \
  X(aclrtCreateStream, int(Stream*))                                                               \
  X(aclrtDestroyStream, int(Stream))                                                               \
  X(aclrtSynchronizeStreamWithTimeout, int(Stream, int32_t milliseconds))                          \
  X(aclrtMalloc, int(void**, size_t, MallocPolicy))                                                \
  X(aclrtFree, int(void*))                                                                         \
  X(aclrtMallocHost, int(void**, size_t))                                                          \
  X(aclrtFreeHost, int(void*))                                                                     \
  X(aclrtMemcpyAsync, int(void* to, size_t room, const void* from, size_t, CopyKind, Stream))      \
  X(aclrtMemsetAsync, int(void* to, size_t room, int32_t value, size_t, Stream))                   \
  X(aclrtBinaryLoadFromData, int(const void*, size_t, const BinaryOptions*, Binary*))              \
  X(aclrtBinaryGetFunction, int(Binary, const char* name, Function*))                              \
  X(aclrtBinaryUnLoad, int(Binary))                                                                \
  X(aclrtLaunchKernelWithHostArgs, int(Function, uint32_t blocks, Stream, LaunchConfig*,           \
                                       void* arguments, size_t, Placeholder*, size_t))

#define KILN_ACL_OP_BASE_FUNCTIONS(X)                                                              \
  X(aclnnInit, int(const char* config))                                                            \
  X(aclnnFinalize, int())                                                                          \
  X(aclCreateTensor, Tensor*(const int64_t* shape, uint64_t rank, DataType,                        \
                             const int64_t* strides, int64_t offset, Format,                       \
                             const int64_t* storage_shape, uint64_t storage_rank, void* data))     \
  X(aclDestroyTensor, int(const Tensor*))                                                          \
  X(aclCreateIntArray, IntArray*(const int64_t*, uint64_t))                                        \
  X(aclDestroyIntArray, int(const IntArray*))                                                      \
  X(aclCreateBoolArray, BoolArray*(const bool*, uint64_t))                                         \
  X(aclDestroyBoolArray, int(const BoolArray*))                                                    \
  X(aclSetAclOpExecutorRepeatable, int(OpExecutor*))                                               \
  X(aclSetInputTensorAddr, int(OpExecutor*, size_t index, Tensor*, void*))                         \
  X(aclSetOutputTensorAddr, int(OpExecutor*, size_t index, Tensor*, void*))                        \
  X(aclDestroyAclOpExecutor, int(OpExecutor*))
// clang-format on

// The symbol table.
struct Functions {
  template <typename Signature>
  using Pointer = Signature*;

#define KILN_ACL_MEMBER(name, signature) Pointer<signature> name = nullptr;
  KILN_ACL_RUNTIME_FUNCTIONS(KILN_ACL_MEMBER)
  KILN_ACL_OP_BASE_FUNCTIONS(KILN_ACL_MEMBER)
#undef KILN_ACL_MEMBER
};

}  // namespace kiln::acl

#endif  // KILN_ASCEND_RUNTIME_ACL_H_
