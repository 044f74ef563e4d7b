// Cards and contexts.

#include <map>

#include "acl/acl.h"
#include "tests/ascend_sim/acl/stream.h"

namespace kiln::ascend_sim {
namespace {

struct DefaultContext {
  aclrtContext handle = nullptr;
  // Calls of aclrtSetDevice, less those of aclrtResetDevice.
  int users = 0;
};

thread_local aclrtContext current_context = nullptr;

int CheckDevice(int64_t device) {
  Require(device >= 0 && device < settings().cards, ACL_ERROR_RT_INVALID_DEVICEID,
          "there is no device ", device, " among ", settings().cards);
  return device;
}

DefaultContext& DefaultContextOf(int device) {
  static auto& contexts = *new std::map<int, DefaultContext>;
  DefaultContext& context = contexts[CheckDevice(device)];
  if (!Lookup(Context::kKind, context.handle)) context = {};
  return context;
}

aclrtContext NewContext(int device) {
  const auto context = std::make_shared<Context>(CheckDevice(device));
  context->default_stream = std::make_shared<Stream>(context);
  return Add(context);
}

int64_t Attribute(aclrtDevAttr attribute) {
  const Chip& chip = settings().chip;
  switch (attribute) {
    case ACL_DEV_ATTR_AICORE_CORE_NUM:
    case ACL_DEV_ATTR_CUBE_CORE_NUM:
      return chip.vector_cores / 2;
    case ACL_DEV_ATTR_VECTOR_CORE_NUM:
      return chip.vector_cores;
    case ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE:
      return chip.on_chip_bytes();
    case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
      return settings().memory_bytes;
    case ACL_DEV_ATTR_L2_CACHE_SIZE:
      return int64_t{chip.l2_mib} << 20;
    case ACL_DEV_ATTR_NPU_ARCH:
      return chip.is_950() ? 3510 : 2201;
    default:
      Fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "no attribute ", static_cast<int>(attribute));
  }
}

}  // namespace

std::shared_ptr<Context> CurrentContext() {
  Require(current_context != nullptr, Context::kInvalid, "this thread has no context");
  return Find<Context>(current_context);
}

extern "C" aclError aclrtGetDeviceCount(uint32_t* count) {
  return Serve(__func__, [&] { NotNull(count) = settings().cards; });
}

extern "C" aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) {
  return Serve(__func__, [&] {
    CheckDevice(device);
    NotNull(value) = Attribute(attribute);
  });
}

extern "C" aclError aclGetDeviceCapability(uint32_t device, aclDeviceInfo info, int64_t* value) {
  constexpr aclrtDevAttr kAttributes[] = {ACL_DEV_ATTR_AICORE_CORE_NUM,
                                          ACL_DEV_ATTR_VECTOR_CORE_NUM, ACL_DEV_ATTR_L2_CACHE_SIZE};
  return Serve(__func__, [&] {
    CheckDevice(device);
    Require(info >= 0 && info < std::size(kAttributes), ACL_ERROR_INVALID_PARAM, "no such figure");
    NotNull(value) = Attribute(kAttributes[info]);
  });
}

extern "C" aclError aclrtSetDevice(int32_t device) {
  return Serve(__func__, [&] {
    DefaultContext& context = DefaultContextOf(device);
    if (context.users++ == 0) context.handle = NewContext(device);
    current_context = context.handle;
  });
}

extern "C" aclError aclrtResetDevice(int32_t device) {
  return Serve(__func__, [&] {
    DefaultContext& context = DefaultContextOf(device);
    Require(context.users > 0, ACL_ERROR_RT_CONTEXT_NULL, "device ", device, " is not set");
    if (--context.users == 0) UnregisterObject(context.handle);
  });
}

extern "C" aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  return Serve(__func__, [&] {
    aclrtContext& result = NotNull(context);
    result = current_context = NewContext(device);
  });
}

extern "C" aclError aclrtDestroyContext(aclrtContext context) {
  return Serve(__func__, [&] {
    Require(DefaultContextOf(Find<Context>(context)->device).handle != context,
            ACL_ERROR_RT_PARAM_INVALID, "a default context ends with aclrtResetDevice");
    UnregisterObject(context);
  });
}

extern "C" aclError aclrtSetCurrentContext(aclrtContext context) {
  return Serve(__func__, [&] {
    Find<Context>(context);
    current_context = context;
  });
}

extern "C" aclError aclrtGetCurrentContext(aclrtContext* context) {
  return Serve(__func__, [&] {
    CurrentContext();
    NotNull(context) = current_context;
  });
}

}  // namespace kiln::ascend_sim
