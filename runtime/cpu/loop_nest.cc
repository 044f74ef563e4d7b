#include <atomic>
#include <utility>
#include <vector>

#include "proto/kernel.pb.h"
#include "runtime/cpu/step.h"
#include "runtime/cpu/threads.h"
#include "tensor/kernel_abi.h"

namespace kiln {
namespace {

class LoopNest final : public PreparedStep {
 public:
  LoopNest(StepFunction function, std::vector<int64_t> arguments, WorkShares shares,
           int64_t worker_scratch_bytes)
      : function_(function),
        arguments_(std::move(arguments)),
        shares_(shares),
        worker_scratch_bytes_(worker_scratch_bytes) {}

  int64_t scratch_bytes() const override { return worker_scratch_bytes_ * shares_.workers(); }

  absl::Status Run(void* const* buffers, std::byte* scratch) const override {
    std::atomic<StepStatus> failure = StepStatus::kOk;
    shares_.Run([&](int worker, int64_t begin, int64_t end) {
      const StepStatus status = function_(buffers, arguments_.data(), begin, end,
                                          scratch + worker * worker_scratch_bytes_);
      if (status != StepStatus::kOk) failure.store(status, std::memory_order_relaxed);
    });
    switch (failure.load(std::memory_order_relaxed)) {
      case StepStatus::kOk:
        return absl::OkStatus();
      case StepStatus::kIndexOutOfRange:
        return absl::OutOfRangeError("an index is out of range");
    }
    return absl::InternalError("a step returned an unknown status");
  }

 private:
  StepFunction function_;
  std::vector<int64_t> arguments_;
  WorkShares shares_;
  int64_t worker_scratch_bytes_;
};

}  // namespace

LoadedStep LoadLoopNest(const v1::LoopNestStep& step, std::string_view code, SizeParser& parser) {
  parser.Require(static_cast<size_t>(step.entry()) < code.size(), "a step starts outside the code");
  return
      [function =
           reinterpret_cast<StepFunction>(reinterpret_cast<uintptr_t>(code.data()) + step.entry()),
       items = parser.Parse(step.items()), cycles = parser.Parse(step.cycles()),
       scratch = parser.Parse(step.scratch_bytes()), arguments = parser.ParseAll(step.arguments())](
          SizeEvaluator& sizes) -> absl::StatusOr<std::unique_ptr<PreparedStep>> {
        const WorkShares shares(sizes.Size(items), sizes.Value(cycles));
        const int64_t scratch_bytes = sizes.Size(scratch);
        if (scratch_bytes > kMaxBufferBytes / shares.workers()) {
          return absl::ResourceExhaustedError("a step needs more than the limit of 2^56 bytes");
        }
        return std::make_unique<LoopNest>(function, sizes.Values(arguments), shares,
                                          AlignUp(scratch_bytes));
      };
}

}  // namespace kiln
