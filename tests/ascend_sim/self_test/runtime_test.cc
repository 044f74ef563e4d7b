// Each rule of the runtime and of aclnn catches its violation.

#include <thread>

#include "tests/ascend_sim/aclnn/aclnn.h"
#include "tests/ascend_sim/self_test/fixture.h"

namespace kiln::ascend_sim {

using In = const aclTensor*;
using Array = const aclIntArray*;
using SecondPhase = int(void*, uint64_t, aclOpExecutor*, aclrtStream);
extern "C" {
int aclnnMatmulGetWorkspaceSize(In, In, aclTensor*, int8_t, uint64_t*, aclOpExecutor**);
int aclnnConvolutionGetWorkspaceSize(In, In, In, Array, Array, Array, bool, Array, int64_t,
                                     aclTensor*, int8_t, uint64_t*, aclOpExecutor**);
int aclnnMaxPoolGetWorkspaceSize(In, Array, Array, int64_t, Array, Array, int64_t, aclTensor*,
                                 uint64_t*, aclOpExecutor**);
int aclnnAvgPool2dGetWorkspaceSize(In, Array, Array, Array, bool, bool, int64_t, int8_t, aclTensor*,
                                   uint64_t*, aclOpExecutor**);
int aclnnGatherGetWorkspaceSize(In, int64_t, In, aclTensor*, uint64_t*, aclOpExecutor**);
int aclnnGatherV2GetWorkspaceSize(In, int64_t, In, aclTensor*, uint64_t*, aclOpExecutor**);
int aclnnReverseCustomGetWorkspaceSize(In, aclTensor*, uint64_t*, aclOpExecutor**);
int aclnnNegateCustomGetWorkspaceSize(In, aclTensor*, uint64_t*, aclOpExecutor**);
SecondPhase aclnnMatmul, aclnnConvolution, aclnnMaxPool, aclnnAvgPool2d, aclnnGather, aclnnGatherV2,
    aclnnReverseCustom, aclnnNegateCustom;
}

namespace {

constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;
constexpr int kBadArgument = 161002;

using RuntimeTest = SimTest;

TEST_F(RuntimeTest, IsInitializedOnceAndFirst) {
  EXPECT_TRUE(Fails(aclInit(nullptr), ACL_ERROR_REPEAT_INITIALIZE));
  aclFinalize();
  EXPECT_TRUE(Fails(aclrtSetDevice(0), ACL_ERROR_UNINITIALIZE));
  setenv("ASCEND_SIM_CHIP", "Ascend1", 1);
  EXPECT_TRUE(Fails(aclInit(nullptr), ACL_ERROR_INVALID_PARAM, "unknown chip Ascend1"));
}

TEST_F(RuntimeTest, DescribesTheChosenCards) {
  Start("ascend910b4");
  EXPECT_STREQ(aclrtGetSocName(), "Ascend910B4");
  int64_t cores = 0;
  EXPECT_TRUE(Succeeds(aclrtGetDeviceInfo(1, ACL_DEV_ATTR_VECTOR_CORE_NUM, &cores)));
  EXPECT_EQ(cores, 40);
  EXPECT_TRUE(Fails(aclrtSetDevice(2), ACL_ERROR_RT_INVALID_DEVICEID));
}

TEST_F(RuntimeTest, ContextAndErrorTextBelongToTheThread) {
  std::thread([] { EXPECT_EQ(Wait(), ACL_ERROR_RT_CONTEXT_NULL); }).join();
  EXPECT_EQ(aclGetRecentErrMsg(), nullptr);
  EXPECT_TRUE(Fails(aclrtFree(nullptr), ACL_ERROR_INVALID_PARAM, "null"));
  EXPECT_EQ(aclGetRecentErrMsg(), nullptr);
}

TEST_F(RuntimeTest, SettingADeviceIsCounted) {
  aclrtSetDevice(0);
  aclrtResetDevice(0);
  EXPECT_TRUE(Succeeds(Wait()));
  aclrtResetDevice(0);
  EXPECT_TRUE(Fails(Wait(), ACL_ERROR_RT_CONTEXT_NULL));
}

TEST_F(RuntimeTest, AStreamBelongsToItsContext) {
  aclrtStream stream;
  aclrtCreateStream(&stream);
  NewContext();
  EXPECT_TRUE(Fails(aclrtSynchronizeStream(stream), ACL_ERROR_RT_STREAM_CONTEXT));
}

TEST_F(RuntimeTest, ChecksAllocations) {
  void* pointer;
  EXPECT_TRUE(Fails(aclrtMalloc(&pointer, 0, {}), ACL_ERROR_INVALID_PARAM));
  EXPECT_TRUE(Fails(aclrtMalloc(&pointer, 1ull << 36, {}), ACL_ERROR_RT_MEMORY_ALLOCATION));
  pointer = Allocate(8);
  size_t free, total;
  aclrtGetMemInfo(ACL_HBM_MEM, &free, &total);
  EXPECT_EQ(total - free, 64);
  EXPECT_EQ(Download<int32_t>(pointer, 2), Ints({-1, -1}));
  char host[16];
  EXPECT_TRUE(Fails(aclrtMemcpy(host, 16, pointer, 9, ACL_MEMCPY_DEVICE_TO_HOST), kInvalid,
                    "past the end"));
  EXPECT_TRUE(
      Fails(aclrtMemcpy(host, 4, pointer, 8, ACL_MEMCPY_DEVICE_TO_HOST), ACL_ERROR_INVALID_PARAM));
  EXPECT_TRUE(Fails(aclrtMemcpy(host, 8, pointer, 8, ACL_MEMCPY_HOST_TO_HOST), kInvalid));
  aclrtSetDevice(1);
  EXPECT_TRUE(Fails(aclrtMemset(pointer, 8, 0, 8), kInvalid, "of device 1"));
  EXPECT_TRUE(Succeeds(aclrtFree(pointer)));
  EXPECT_TRUE(Fails(aclrtFree(pointer), kInvalid));
}

TEST_F(RuntimeTest, OnlyCopiesOfPinnedMemoryAreDeferred) {
  void *device = Allocate(4), *pinned;
  aclrtMallocHost(&pinned, 4);
  aclrtMemcpyAsync(device, 4, pinned, 4, ACL_MEMCPY_HOST_TO_DEVICE, nullptr);
  *static_cast<int32_t*>(pinned) = 7;
  EXPECT_EQ(Download<int32_t>(device, 1), Ints{-1});
  int32_t pageable = 0;
  aclrtMemcpyAsync(&pageable, 4, device, 4, ACL_MEMCPY_DEVICE_TO_HOST, nullptr);
  EXPECT_EQ(pageable, 7);
  EXPECT_TRUE(Contains(Report(), R"("event":"sync","call":"aclrtMemcpyAsync")"));

  aclrtMemcpyAsync(device, 4, pinned, 4, ACL_MEMCPY_HOST_TO_DEVICE, nullptr);
  aclrtFreeHost(pinned);
  EXPECT_TRUE(Fails(Wait(), ACL_ERROR_RT_DEVICE_MEM_ERROR, "freed"));
}

TEST_F(RuntimeTest, FreeingDoesNotWaitAndAFaultEndsOneContext) {
  void* pointer = Allocate(4);
  aclrtMemsetAsync(pointer, 4, 0, 4, nullptr);
  aclrtFree(pointer);
  Allocate(4);
  EXPECT_TRUE(Fails(Wait(), ACL_ERROR_RT_DEVICE_MEM_ERROR, "no live allocation"));
  EXPECT_TRUE(Fails(Wait(), ACL_ERROR_RT_DEVICE_MEM_ERROR));
  NewContext();
  EXPECT_TRUE(Succeeds(Wait()));
}

TEST_F(RuntimeTest, AStreamRunsOnlyAsFarAsAnotherNeeds) {
  void* pointer = Allocate(4);
  aclrtStream other;
  aclrtEvent event;
  aclrtCreateStream(&other);
  aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC);
  aclrtMemsetAsync(pointer, 4, 0, 4, other);
  aclrtRecordEvent(event, other);
  aclrtMemsetAsync(pointer, 4, 1, 4, other);
  Wait();
  EXPECT_EQ(Download<int32_t>(pointer, 1), Ints{-1});
  aclrtStreamWaitEvent(nullptr, event);
  Wait();
  EXPECT_EQ(Download<int32_t>(pointer, 1), Ints{0});
}

TEST_F(RuntimeTest, ReportsLeaks) {
  Allocate(1);
  Allocate(1);
  Wait();
  aclrtResetDevice(0);
  aclFinalize();
  EXPECT_TRUE(Contains(Report(), R"("synchronizations":1,"leaks":{"device_memory":2}})"));
}

TEST_F(RuntimeTest, AnInjectedLackOfMemoryLastsForOneRuntime) {
  Inject("out-of-memory 1\n");
  void* pointer = Allocate(1);
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(Fails(aclrtMalloc(&pointer, 1, {}), ACL_ERROR_RT_MEMORY_ALLOCATION));
  }
  Start("Ascend910B2");
  Allocate(1);
}

class OpTest : public SimTest {
 protected:
  using Shape = std::vector<int64_t>;

  OpTest() { aclnnInit(nullptr); }
  ~OpTest() override { aclnnFinalize(); }

  static aclTensor* View(void* data, const Shape& shape, aclDataType type = ACL_FLOAT,
                         Shape strides = {}) {
    int64_t count = 1;
    for (int axis = shape.size() - 1; axis >= 0; count *= shape[axis--]) {
      if (strides.size() < shape.size()) strides.insert(strides.begin(), count);
    }
    return aclCreateTensor(shape.data(), shape.size(), type, strides.data(), 0,
                           shape.size() == 4 ? ACL_FORMAT_NCHW : ACL_FORMAT_ND, &count, 1, data);
  }
  static Array Pair(int64_t a, int64_t b) { return aclCreateIntArray(Shape{a, b}.data(), 2); }

  Floats Finish(SecondPhase* launch, size_t count) {
    EXPECT_TRUE(Succeeds(launch(Allocate(bytes_ + 1), bytes_, executor_, nullptr)));
    EXPECT_TRUE(Succeeds(Wait()));
    return Download(out_, count);
  }

  int Negate() {
    aclnnNegateCustomGetWorkspaceSize(View(in_, {2}), View(out_, {2}), &bytes_, &executor_);
    return aclnnNegateCustom(nullptr, 0, executor_, nullptr);
  }

  void* const in_ = Upload({1, 2, 3, 4, 5, 6, 7, 8, 9});
  void* const out_ = Allocate(64);
  uint64_t bytes_ = 0;
  aclOpExecutor* executor_ = nullptr;
};

TEST_F(OpTest, MultipliesStridedMatrices) {
  aclTensor *a = View(in_, {2, 3}), *out = View(out_, {2, 2});
  EXPECT_TRUE(Fails(aclnnMatmulGetWorkspaceSize(a, a, out, 0, &bytes_, &executor_), kBadArgument));
  aclnnMatmulGetWorkspaceSize(a, View(in_, {3, 2}, ACL_FLOAT, {1, 3}), out, 0, &bytes_, &executor_);
  EXPECT_EQ(Finish(aclnnMatmul, 4), Floats({14, 32, 32, 77}));
}

TEST_F(OpTest, SlidesWindows) {
  aclTensor *image = View(in_, {1, 1, 3, 3}), *out = View(out_, {1, 1, 2, 2});
  const Array one = Pair(1, 1), two = Pair(2, 2);
  aclnnConvolutionGetWorkspaceSize(image, View(in_, {1, 1, 2, 2}), nullptr, two, one, one, false,
                                   Pair(0, 0), 1, out, 0, &bytes_, &executor_);
  EXPECT_EQ(Finish(aclnnConvolution, 4), Floats({4, 18, 36, 77}));
  aclnnMaxPoolGetWorkspaceSize(image, two, two, 0, one, one, 0, out, &bytes_, &executor_);
  EXPECT_EQ(Finish(aclnnMaxPool, 4), Floats({1, 3, 7, 9}));
  aclnnAvgPool2dGetWorkspaceSize(image, two, two, one, false, false, 0, 0, out, &bytes_,
                                 &executor_);
  EXPECT_EQ(Finish(aclnnAvgPool2d, 4), Floats({1, 2.5, 5.5, 7}));
}

TEST_F(OpTest, Gathers) {
  aclTensor* table = View(in_, {3, 3});
  void* indices = Upload<int32_t>({2, 0, 3});
  aclnnGatherV2GetWorkspaceSize(table, 1, View(indices, {2}, ACL_INT32), View(out_, {3, 2}),
                                &bytes_, &executor_);
  EXPECT_EQ(Finish(aclnnGatherV2, 6), Floats({3, 1, 6, 4, 9, 7}));
  aclnnGatherGetWorkspaceSize(table, 0, View(indices, {1, 2}, ACL_INT32), View(out_, {1, 2}),
                              &bytes_, &executor_);
  EXPECT_EQ(Finish(aclnnGather, 2), Floats({7, 2}));
  aclnnGatherV2GetWorkspaceSize(table, 0, View(indices, {3}, ACL_INT32), View(out_, {3, 3}),
                                &bytes_, &executor_);
  aclnnGatherV2(nullptr, 0, executor_, nullptr);
  EXPECT_TRUE(Fails(Wait(), ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, "index 3"));
}

TEST_F(OpTest, AViewStaysInItsStorage) { EXPECT_EQ(View(in_, {2, 2}, ACL_FLOAT, {3, 1}), nullptr); }

TEST_F(OpTest, ALaunchUsesUpItsExecutor) {
  EXPECT_TRUE(Succeeds(Negate()));
  EXPECT_TRUE(Fails(aclnnNegateCustom(nullptr, 0, executor_, nullptr), kBadArgument, "not a live"));
  aclnnNegateCustomGetWorkspaceSize(View(in_, {2}), View(out_, {2}), &bytes_, &executor_);
  EXPECT_NE(aclSetAclOpExecutorRepeatable(executor_), 0);
  EXPECT_TRUE(
      Fails(aclnnMatmul(nullptr, 0, executor_, nullptr), kBadArgument, "aclnnNegateCustom"));
}

TEST_F(OpTest, ARepeatableExecutorTakesNewAddresses) {
  aclTensor *in = View(in_, {2}), *out = View(out_, {2});
  aclnnReverseCustomGetWorkspaceSize(in, out, &bytes_, &executor_);
  EXPECT_TRUE(Fails(aclSetInputTensorAddr(executor_, 0, in, in_), kBadArgument, "not repeatable"));
  aclSetAclOpExecutorRepeatable(executor_);
  EXPECT_TRUE(
      Fails(aclnnReverseCustom(out_, 32, executor_, nullptr), kBadArgument, "32 bytes, not the 8"));
  EXPECT_EQ(Finish(aclnnReverseCustom, 2), Floats({2, 1}));

  char* other = static_cast<char*>(Upload({5, 6}));
  EXPECT_TRUE(Fails(aclSetInputTensorAddr(executor_, 0, in, other + 4), kBadArgument, "32"));
  EXPECT_TRUE(Fails(aclSetOutputTensorAddr(executor_, 0, in, other), kBadArgument));
  aclSetInputTensorAddr(executor_, 0, in, other);
  EXPECT_EQ(Finish(aclnnReverseCustom, 2), Floats({6, 5}));
  EXPECT_TRUE(Contains(Report(), R"("op":"aclnnReverseCustom","reused":true)"));

  aclDestroyTensor(in);
  EXPECT_TRUE(
      Fails(aclnnReverseCustom(out_, 8, executor_, nullptr), kBadArgument, "not a live tensor"));
}

TEST_F(OpTest, InjectedFaultsStrikeOnce) {
  Inject("core");
  Negate();
  EXPECT_TRUE(Fails(Wait(), ACL_ERROR_RT_VECTOR_CORE_EXCEPTION));
  NewContext();
  Inject("timeout");
  Negate();
  EXPECT_TRUE(
      Fails(aclrtSynchronizeStreamWithTimeout(nullptr, 5), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT));
  NewContext();
  Negate();
  EXPECT_TRUE(Succeeds(Wait()));
  EXPECT_EQ(Download(out_, 2), Floats({-1, -2}));
}

}  // namespace
}  // namespace kiln::ascend_sim
