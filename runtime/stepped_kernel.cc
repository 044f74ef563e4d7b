#include "runtime/stepped_kernel.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "proto/kernel.pb.h"

namespace kiln {
namespace {

class PreparedSteps final : public PreparedKernel {
 public:
  // `packing` places the kernel's temporaries, then each step's scratch memory.
  PreparedSteps(Resident resident, std::vector<std::unique_ptr<PreparedStep>> steps,
                Packing packing)
      : resident_(std::move(resident)), steps_(std::move(steps)), packing_(std::move(packing)) {}

  int64_t workspace_bytes() const override { return packing_.bytes; }

  std::shared_ptr<const PackedLayout> packed_layout() const override {
    return steps_.empty() ? nullptr : steps_.front()->packed_layout();
  }

  absl::Status Launch(std::span<void* const> buffers, std::byte* workspace) const override {
    const size_t temporaries = packing_.offsets.size() - steps_.size();
    if (temporaries + resident_.constants.size() > 0) {
      // Kept between launches, so that only a thread's first one allocates.
      thread_local std::vector<void*> all;
      all.assign(buffers.begin(), buffers.end());
      for (size_t i = 0; i < temporaries; ++i) all.push_back(workspace + packing_.offsets[i]);
      for (const auto& constant : resident_.constants) all.push_back(constant.get());
      buffers = all;
    }
    for (size_t i = 0; i < steps_.size(); ++i) {
      ABSL_RETURN_IF_ERROR(
          steps_[i]->Run(buffers.data(), workspace + packing_.offsets[temporaries + i]));
    }
    return absl::OkStatus();
  }

 private:
  Resident resident_;
  std::vector<std::unique_ptr<PreparedStep>> steps_;
  Packing packing_;
};

class LoadedSteps final : public LoadedKernel {
 public:
  LoadedSteps(Resident resident, std::vector<Temporary> temporaries, std::vector<LoadedStep> steps,
              StepForWeight for_weight)
      : resident_(std::move(resident)),
        temporaries_(std::move(temporaries)),
        steps_(std::move(steps)),
        for_weight_(std::move(for_weight)) {}

  absl::StatusOr<std::unique_ptr<PreparedKernel>> Prepare(
      std::span<const int64_t> symbols) const override {
    return PrepareSteps(steps_, symbols);
  }

  int packable_input() const override { return for_weight_.input; }

  absl::StatusOr<std::unique_ptr<PreparedKernel>> PrepareForWeight(
      std::span<const int64_t> symbols) const override {
    return PrepareSteps({&for_weight_.step, 1}, symbols);
  }

 private:
  absl::StatusOr<std::unique_ptr<PreparedKernel>> PrepareSteps(
      std::span<const LoadedStep> loaded, std::span<const int64_t> symbols) const {
    SizeEvaluator sizes(symbols);
    std::vector<LiveBuffer> live = sizes.Evaluate(temporaries_);
    std::vector<std::unique_ptr<PreparedStep>> steps;
    for (int i = 0; i < loaded.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(steps.emplace_back(), loaded[i](sizes));
      live.push_back({steps.back()->scratch_bytes(), i, i});
    }
    ABSL_RETURN_IF_ERROR(sizes.status());
    ABSL_ASSIGN_OR_RETURN(Packing packing, PackByLiveness(live));
    return std::make_unique<PreparedSteps>(resident_, std::move(steps), std::move(packing));
  }

  Resident resident_;
  std::vector<Temporary> temporaries_;
  std::vector<LoadedStep> steps_;
  StepForWeight for_weight_;
};

}  // namespace

std::unique_ptr<LoadedKernel> LoadSteppedKernel(const v1::Kernel& kernel,
                                                std::vector<LoadedStep> steps, Resident resident,
                                                SizeParser& parser, StepForWeight for_weight) {
  parser.Require(steps.size() == kernel.steps_size(), "a step is of an unknown kind");
  return std::make_unique<LoadedSteps>(std::move(resident), parser.ParseAll(kernel.temporaries()),
                                       std::move(steps), std::move(for_weight));
}

absl::Status CheckAbiVersion(const v1::Kernel& kernel, int version) {
  if (kernel.abi_version() == version) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the code follows kernel ABI version ", kernel.abi_version(),
                   ", but this runtime follows version ", version));
}

}  // namespace kiln
