// Compiles only if acl.h agrees with Huawei's header. aclnn's headers are not published apart from
// CANN, so its functions and error codes are not checked here.

#include <cstddef>
#include <type_traits>

#include "acl/acl.h"
#include "ascend_runtime/acl.h"

namespace kiln::acl {
namespace {

// Kiln's name for one of Huawei's types.
template <typename T>
struct Ours : std::type_identity<T> {};
template <typename T>
struct Ours<T*> : std::type_identity<typename Ours<T>::type*> {};
template <typename T>
struct Ours<const T> : std::type_identity<const typename Ours<T>::type> {};
template <typename Result, typename... Parameters>
struct Ours<Result(Parameters...)>
    : std::type_identity<Result(typename Ours<Parameters>::type...)> {};

#define SAME_LAYOUT(ours, theirs)                                                    \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs)); \
  template <>                                                                        \
  struct Ours<theirs> : std::type_identity<ours> {}
SAME_LAYOUT(DataType, aclDataType);
SAME_LAYOUT(Format, aclFormat);
SAME_LAYOUT(DeviceAttribute, aclrtDevAttr);
SAME_LAYOUT(MallocPolicy, aclrtMemMallocPolicy);
SAME_LAYOUT(MemoryKind, aclrtMemAttr);
SAME_LAYOUT(CopyKind, aclrtMemcpyKind);
SAME_LAYOUT(BinaryOption, aclrtBinaryLoadOption);
SAME_LAYOUT(BinaryOptions, aclrtBinaryLoadOptions);
static_assert(offsetof(BinaryOption, value) == offsetof(aclrtBinaryLoadOption, value));
static_assert(offsetof(BinaryOptions, count) == offsetof(aclrtBinaryLoadOptions, numOpt));

// Only ever null.
template <>
struct Ours<aclrtLaunchKernelCfg> : std::type_identity<LaunchConfig> {};
template <>
struct Ours<aclrtPlaceHolderInfo> : std::type_identity<Placeholder> {};

#define SAME_SIGNATURE(name, signature) \
  static_assert(std::is_same_v<signature, Ours<decltype(::name)>::type>, #name);
KILN_ACL_RUNTIME_FUNCTIONS(SAME_SIGNATURE)

#define SAME(ours, theirs) static_assert(static_cast<int64_t>(ours) == static_cast<int64_t>(theirs))
SAME(kSuccess, ACL_SUCCESS);
SAME(kInvalidParameter, ACL_ERROR_INVALID_PARAM);
SAME(kAlreadyInitialized, ACL_ERROR_REPEAT_INITIALIZE);
SAME(kRuntimeInvalidParameter, ACL_ERROR_RT_PARAM_INVALID);
SAME(kInvalidDevice, ACL_ERROR_RT_INVALID_DEVICEID);
SAME(kWaitTimeout, ACL_ERROR_RT_WAIT_TIMEOUT);
SAME(kTaskTimeout, ACL_ERROR_RT_TASK_TIMEOUT);
SAME(kBadAllocation, ACL_ERROR_BAD_ALLOC);
SAME(kUnsupported, ACL_ERROR_API_NOT_SUPPORT);
SAME(kRuntimeUnsupported, ACL_ERROR_RT_FEATURE_NOT_SUPPORT);
SAME(kOutOfMemory, ACL_ERROR_RT_MEMORY_ALLOCATION);
SAME(kOutOfStreams, ACL_ERROR_RT_NO_STREAM_RESOURCE);
SAME(kAiCoreTimeout, ACL_ERROR_RT_AICORE_TIMEOUT);
SAME(kAiCoreException, ACL_ERROR_RT_AICORE_EXCEPTION);
SAME(kAiCpuTimeout, ACL_ERROR_RT_AICPU_TIMEOUT);
SAME(kAiCpuException, ACL_ERROR_RT_AICPU_EXCEPTION);
SAME(kVectorCoreTimeout, ACL_ERROR_RT_VECTOR_CORE_TIMEOUT);
SAME(kVectorCoreException, ACL_ERROR_RT_VECTOR_CORE_EXCEPTION);
SAME(kSynchronizeTimeout, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
SAME(kMemoryError, ACL_ERROR_RT_DEVICE_MEM_ERROR);
SAME(kEccError, ACL_ERROR_RT_HBM_MULTI_BIT_ECC_ERROR);

SAME(DataType::kFloat, ACL_FLOAT);
SAME(DataType::kFloat16, ACL_FLOAT16);
SAME(DataType::kInt8, ACL_INT8);
SAME(DataType::kInt32, ACL_INT32);
SAME(DataType::kUint8, ACL_UINT8);
SAME(DataType::kInt16, ACL_INT16);
SAME(DataType::kUint16, ACL_UINT16);
SAME(DataType::kUint32, ACL_UINT32);
SAME(DataType::kInt64, ACL_INT64);
SAME(DataType::kUint64, ACL_UINT64);
SAME(DataType::kDouble, ACL_DOUBLE);
SAME(DataType::kBool, ACL_BOOL);
SAME(DataType::kComplex64, ACL_COMPLEX64);
SAME(DataType::kBfloat16, ACL_BF16);
SAME(Format::kNchw, ACL_FORMAT_NCHW);
SAME(Format::kNd, ACL_FORMAT_ND);

SAME(DeviceAttribute::kVectorCores, ACL_DEV_ATTR_VECTOR_CORE_NUM);
SAME(MallocPolicy::kHugeFirst, ACL_MEM_MALLOC_HUGE_FIRST);
SAME(MemoryKind::kHbm, ACL_HBM_MEM);
SAME(CopyKind::kToDevice, ACL_MEMCPY_HOST_TO_DEVICE);
SAME(CopyKind::kToHost, ACL_MEMCPY_DEVICE_TO_HOST);
SAME(BinaryOption::Type::kLazyLoad, ACL_RT_BINARY_LOAD_OPT_LAZY_LOAD);
SAME(BinaryOption::Type::kMagic, ACL_RT_BINARY_LOAD_OPT_MAGIC);
SAME(kVectorCoreMagic, ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE);

}  // namespace
}  // namespace kiln::acl
