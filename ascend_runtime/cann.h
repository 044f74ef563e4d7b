#ifndef KILN_ASCEND_RUNTIME_CANN_H_
#define KILN_ASCEND_RUNTIME_CANN_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "ascend_runtime/acl.h"
#include "ascend_runtime/installation.h"

namespace kiln::npu {

// The two phases of one aclnn op. The first has a signature of its own.
struct OpFunctions {
  void* get_workspace_size = nullptr;
  acl::OpLaunch* launch = nullptr;
};

// This process's CANN, loaded and initialised. Its libraries are never unloaded. Thread-safe.
class Cann : public acl::Functions {
 public:
  // The first call does the work, and later ones give the same answer.
  static absl::StatusOr<const Cann*> Get();

  // Undoes the initialisation, unless another part of the process had done it first. CANN cannot be
  // used afterwards.
  void Finalize() const;

  // The result of `call`, which this thread has just made, with CANN's text for an error.
  absl::Status ToStatus(int result, std::string_view call) const;

  // `name` is the second phase's, such as "aclnnMatmul". Installed custom ops come before built-in
  // ones, and are the only ones if `custom_only`. Libraries are opened as the search reaches them.
  absl::StatusOr<OpFunctions> FindOp(std::string_view name, bool custom_only) const;

 private:
  absl::Status Load();

  Installation installation_;
  bool initialized_here_ = false;
};

// Calls a function of the symbol table, and gives a status.
#define KILN_ACL(cann, function, ...) (cann).ToStatus((cann).function(__VA_ARGS__), #function)

}  // namespace kiln::npu

#endif  // KILN_ASCEND_RUNTIME_CANN_H_
