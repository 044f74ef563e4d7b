#ifndef KILN_ASCEND_RUNTIME_OP_EXECUTOR_H_
#define KILN_ASCEND_RUNTIME_OP_EXECUTOR_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ascend_runtime/op_call.h"
#include "ascend_runtime/stream.h"

namespace kiln::npu {

// What the first phase of an aclnn op makes: CANN's executor, with the objects that it refers to.
// It may be destroyed while its work is queued. The caller has entered the stream. Not thread-safe.
class OpExecutor {
 public:
  // `addresses` has one for each tensor of the call, in order, or is empty if they come later.
  static absl::StatusOr<std::unique_ptr<OpExecutor>> Create(Stream& stream, const OpCall& call,
                                                            std::span<void* const> addresses);
  ~OpExecutor();

  uint64_t workspace_bytes() const { return workspace_bytes_; }

  // Must come straight after Create. If the op refuses, as those do that copy their operands, the
  // executor serves one Launch, on the addresses that it was created with.
  bool MakeRepeatable();
  // For a repeatable executor.
  absl::Status SetAddresses(std::span<void* const> addresses);

  // The second phase, which is told exactly workspace_bytes().
  absl::Status Launch(void* workspace);

 private:
  struct Operand {
    acl::Tensor* tensor;
    bool written;
  };
  class Frame;

  OpExecutor(Stream& stream, const OpCall& call)
      : stream_(stream), name_(call.name), launch_(call.functions.launch) {}

  absl::Status Pass(const OpArgument& argument, std::span<void* const> addresses, Frame& frame);

  Stream& stream_;
  const std::string name_;
  acl::OpLaunch* const launch_;
  std::vector<Operand> operands_;
  std::vector<acl::IntArray*> arrays_;
  std::vector<acl::BoolArray*> masks_;
  // Null once CANN has freed it.
  acl::OpExecutor* executor_ = nullptr;
  uint64_t workspace_bytes_ = 0;
  bool repeatable_ = false;
};

}  // namespace kiln::npu

#endif  // KILN_ASCEND_RUNTIME_OP_EXECUTOR_H_
