// Executors, and the two phases of every op.

#include <cstring>
#include <string>

#include "tests/ascend_sim/acl/memory.h"
#include "tests/ascend_sim/acl/stream.h"
#include "tests/ascend_sim/aclnn/op.h"
#include "tests/ascend_sim/core/element.h"

namespace kiln::ascend_sim {
namespace {

constexpr int kInternalError = 561000;

bool initialized = false;

struct Executor {
  static constexpr char kKind[] = "executor";
  static constexpr int kInvalid = kBadArgument;

  std::string name;
  int device;
  Op op;
  bool repeatable = false;
  bool has_run = false;
};

int SetAddress(const char* call, aclOpExecutor* handle, std::vector<const aclTensor*> Op::* side,
               size_t index, const aclTensor* tensor, void* pointer) {
  return Serve(call, [&] {
    const std::shared_ptr<Executor> executor = Find<Executor>(handle);
    const std::vector<const aclTensor*>& tensors = executor->op.*side;
    const auto address = reinterpret_cast<uint64_t>(pointer);
    Require(executor->repeatable, kBadArgument, "the executor is not repeatable");
    Require(index < tensors.size() && tensors[index] == tensor, kBadArgument,
            "the tensor is not number ", index, " of ", executor->name);
    Require(address % 32 == 0, kBadArgument, "the address is not a multiple of 32");
    Find<Tensor>(tensor)->address = address;
  });
}

// The executor only points at its tensors, so they must still be there.
Tensors Snapshot(const Executor& executor) {
  Tensors tensors;
  for (const auto* side : {&executor.op.inputs, &executor.op.outputs}) {
    for (const aclTensor* handle : *side)
      tensors.emplace_back(TensorOf(handle)).device = executor.device;
  }
  return tensors;
}

void Run(const Executor& executor, const Tensors& tensors, uint64_t workspace_address,
         bool reused) {
  const uint64_t bytes = executor.op.workspace_bytes;
  try {
    uint8_t* workspace =
        bytes ? DeviceBytes(executor.device, workspace_address, bytes, kVectorCoreException)
              : nullptr;
    if (workspace) std::memset(workspace, kPoison, bytes);
    executor.op.work(tensors, workspace);
    if (workspace) std::memset(workspace, kPoison, bytes);
  } catch (const Failure& failure) {
    Fail(failure.code, executor.name, ": ", failure.text);
  }
  Report("op", absl::StrCat(R"("op":)", JsonString(executor.name), R"(,"reused":)",
                            reused ? "true" : "false"));
}

}  // namespace

int Prepare(const char* call, uint64_t* workspace_bytes, aclOpExecutor** executor,
            absl::FunctionRef<Op()> describe) {
  return Serve(call, [&] {
    Require(initialized, kInternalError, "aclnnInit must come first");
    Require(workspace_bytes && executor, kNullArgument, "a pointer is null");
    const std::string_view name(call, std::string_view(call).rfind("GetWorkspaceSize"));
    const auto made =
        std::make_shared<Executor>(std::string(name), CurrentContext()->device, describe());
    *workspace_bytes = made->op.workspace_bytes;
    *executor = static_cast<aclOpExecutor*>(Add(made));
  });
}

int Execute(const char* call, void* workspace, uint64_t workspace_bytes, aclOpExecutor* handle,
            aclrtStream stream) {
  return Serve(call, [&] {
    Require(handle != nullptr, kNullArgument, "the executor is null");
    const std::shared_ptr<Executor> executor = Find<Executor>(handle);
    if (!executor->repeatable) UnregisterObject(handle);
    Require(executor->name == call, kBadArgument, "the executor is one of ", executor->name);
    Require(executor->device == CurrentContext()->device, kBadArgument,
            "the executor was made for device ", executor->device);
    Require(workspace_bytes == executor->op.workspace_bytes, kBadArgument, "the workspace has ",
            workspace_bytes, " bytes, not the ", executor->op.workspace_bytes,
            " that were asked for");
    Require(workspace != nullptr || workspace_bytes == 0, kNullArgument, "the workspace is null");
    Launch(stream, [=, tensors = Snapshot(*executor), reused = executor->has_run] {
      Run(*executor, tensors, reinterpret_cast<uint64_t>(workspace), reused);
    });
    executor->has_run = true;
  });
}

extern "C" int aclnnInit(const char*) {
  return Serve(__func__, [] {
    Require(!std::exchange(initialized, true), kInternalError, "it was called before");
  });
}

extern "C" int aclnnFinalize() {
  return Serve(__func__, [] {
    Require(std::exchange(initialized, false), kInternalError, "aclnnInit must come first");
  });
}

extern "C" int aclSetAclOpExecutorRepeatable(aclOpExecutor* handle) {
  return Serve(__func__, [&] {
    const std::shared_ptr<Executor> executor = Find<Executor>(handle);
    Require(executor->op.can_repeat, kInternalError, executor->name, " cannot be repeated");
    executor->repeatable = true;
  });
}

extern "C" int aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return Serve(__func__, [&] { Remove<Executor>(executor); });
}

extern "C" int aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                     void* address) {
  return SetAddress(__func__, executor, &Op::inputs, index, tensor, address);
}

extern "C" int aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                      void* address) {
  return SetAddress(__func__, executor, &Op::outputs, index, tensor, address);
}

}  // namespace kiln::ascend_sim
