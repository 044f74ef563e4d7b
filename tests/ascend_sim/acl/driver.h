#ifndef KILN_TESTS_ASCEND_SIM_ACL_DRIVER_H_
#define KILN_TESTS_ASCEND_SIM_ACL_DRIVER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "acl/acl_rt.h"
#include "acl/error_codes/rt_error_codes.h"
#include "tests/ascend_sim/acl/settings.h"
#include "tests/ascend_sim/core/failure.h"

// What all of the stand-in's libraries share in a process. One lock guards it, and everything here
// but Serve may only be called from within Serve.
namespace kiln::ascend_sim {

// The body of an exported function. Takes the lock, insists on aclInit, and turns a Failure into
// its code and the thread's error text.
int Serve(const char* call, absl::FunctionRef<void()> body);

const Settings& settings();

template <typename T>
T& NotNull(T* pointer, int code = ACL_ERROR_INVALID_PARAM) {
  Require(pointer != nullptr, code, "a pointer is null");
  return *pointer;
}

// Handles are never reused and never addresses, so that a stale or foreign one is always noticed.
// What is still registered at the end has leaked.
void* RegisterObject(std::string_view kind, std::shared_ptr<void> object);
// Null unless the handle is a live one of that kind.
std::shared_ptr<void> Lookup(std::string_view kind, const void* handle);
void UnregisterObject(const void* handle);

// For a type with a name `kKind`, and a code `kInvalid` for bad handles.
template <typename T>
void* Add(std::shared_ptr<T> object) {
  return RegisterObject(T::kKind, std::move(object));
}
template <typename T>
std::shared_ptr<T> Find(const void* handle) {
  std::shared_ptr<void> object = Lookup(T::kKind, handle);
  Require(object != nullptr, T::kInvalid, "not a live ", T::kKind);
  return std::static_pointer_cast<T>(object);
}
template <typename T>
std::shared_ptr<T> Remove(const void* handle) {
  std::shared_ptr<T> object = Find<T>(handle);
  UnregisterObject(handle);
  return object;
}

// Whether the fault file asks for this fault now.
bool Injected(std::string_view fault);
// Likewise for a lack of memory, which lasts: freeing a pool and trying again does not help.
bool OutOfMemoryInjected();

// Appends an event to the report; `fields` are JSON members.
void Report(std::string_view event, std::string_view fields);
std::string JsonString(std::string_view text);

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_ACL_DRIVER_H_
