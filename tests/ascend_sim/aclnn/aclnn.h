#ifndef KILN_TESTS_ASCEND_SIM_ACLNN_ACLNN_H_
#define KILN_TESTS_ASCEND_SIM_ACLNN_ACLNN_H_

#include <cstdint>

#include "acl/acl_base_rt.h"

// The functions of libnnopbase.so. No package at hand has aclnn's headers, so these follow CANN's
// documentation.
extern "C" {

struct aclTensor;
struct aclIntArray;
struct aclBoolArray;
struct aclOpExecutor;

int aclnnInit(const char* config);
int aclnnFinalize();

aclTensor* aclCreateTensor(const int64_t* shape, uint64_t rank, aclDataType type,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storage_shape, uint64_t storage_rank, void* data);
aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count);
aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count);
int aclDestroyTensor(const aclTensor* tensor);
int aclDestroyIntArray(const aclIntArray* array);
int aclDestroyBoolArray(const aclBoolArray* array);

int aclSetAclOpExecutorRepeatable(aclOpExecutor* executor);
int aclDestroyAclOpExecutor(aclOpExecutor* executor);
int aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* address);
int aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* address);

}  // extern "C"

#endif  // KILN_TESTS_ASCEND_SIM_ACLNN_ACLNN_H_
