// Where CANN's files are. Nothing here loads any of them.

#ifndef KILN_ASCEND_RUNTIME_INSTALLATION_H_
#define KILN_ASCEND_RUNTIME_INSTALLATION_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln::npu {

struct Installation {
  std::filesystem::path runtime;
  std::filesystem::path op_base;
  // Both are in the order in which they are searched, and hold only files that exist.
  std::vector<std::filesystem::path> custom_ops;
  std::vector<std::filesystem::path> built_in_ops;
};

// The CANN in $ASCEND_HOME_PATH or, if that is not set, in one of its usual places.
absl::StatusOr<Installation> FindCann();

}  // namespace kiln::npu

#endif  // KILN_ASCEND_RUNTIME_INSTALLATION_H_
