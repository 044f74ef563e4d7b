#ifndef KILN_TESTS_ASCEND_SIM_CORE_FAILURE_H_
#define KILN_TESTS_ASCEND_SIM_CORE_FAILURE_H_

#include <string>

#include "absl/strings/str_cat.h"

namespace kiln::ascend_sim {

// A broken rule, with the code that CANN has for it. Like a trap on the device it can come from any
// depth, so it is thrown. The functions that the libraries export catch it; none gets out.
struct Failure {
  int code;
  std::string text;
};

inline constexpr int kVectorCoreTimeout = 507034;
inline constexpr int kVectorCoreException = 507035;

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(int code, const Parts&... text) {
  throw Failure{code, absl::StrCat(text...)};
}

template <typename... Parts>
void Require(bool condition, int code, const Parts&... text) {
  if (!condition) Fail(code, text...);
}

// A fault of device code.
template <typename... Parts>
[[noreturn]] void Trap(const Parts&... text) {
  Fail(kVectorCoreException, text...);
}

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_CORE_FAILURE_H_
