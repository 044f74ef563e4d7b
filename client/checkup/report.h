#ifndef KILN_CLIENT_CHECKUP_REPORT_H_
#define KILN_CLIENT_CHECKUP_REPORT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

// The checks of `kiln doctor`.
namespace kiln::checkup {

enum class Verdict : uint8_t {
  kOk,
  // Something is absent that the user may not need.
  kNote,
  // Kiln works, but more slowly than it could.
  kWarning,
  kFailed,
};

struct Finding {
  Verdict verdict;
  std::string_view subject;
  std::string detail;
  // What to do about it. Empty if there is nothing, or if the detail says it.
  std::string_view advice;
};

// Takes each finding as it is made, since a check may wait for the network.
using Report = absl::FunctionRef<void(const Finding&)>;

}  // namespace kiln::checkup

#endif  // KILN_CLIENT_CHECKUP_REPORT_H_
