#include "runtime/cpu/cpu_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/step.h"
#include "tensor/kernel_abi.h"
#include "tensor/target.h"
#include "tensor/tensor.h"

namespace kiln {
namespace {

// AArch64 code finds its constants relative to 4 KiB pages.
constexpr int64_t kCodeAlignment = 4096;

// Points at one kernel's code, and keeps the mapping that holds it.
using Code = std::shared_ptr<const char>;

// Puts all the kernels in one mapping, which is never both writable and executable.
absl::StatusOr<std::vector<Code>> MapCode(std::span<const v1::Kernel> kernels) {
  size_t bytes = 0;
  for (const v1::Kernel& kernel : kernels) bytes += AlignUp(kernel.code().size(), kCodeAlignment);
  if (bytes == 0) return std::vector<Code>(kernels.size());
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map memory for kernels");
  const std::shared_ptr<char> mapping(static_cast<char*>(pages),
                                      [bytes](char* start) { munmap(start, bytes); });
  std::vector<Code> code;
  char* next = mapping.get();
  for (const v1::Kernel& kernel : kernels) {
    std::ranges::copy(kernel.code(), next);
    code.emplace_back(mapping, next);
    next += AlignUp(kernel.code().size(), kCodeAlignment);
  }
  if (mprotect(pages, bytes, PROT_READ | PROT_EXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make kernels executable");
  }
  __builtin___clear_cache(mapping.get(), next);
  return code;
}

absl::Status CheckRunnable(const v1::Kernel& kernel) {
  const absl::StatusOr<Target> target = ParseTarget(kernel.target());
  if (!target.ok() || !HostCanRun(*target)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "this ", Name(HostTarget()), " machine cannot run code for '", kernel.target(), "'"));
  }
  if (kernel.abi_version() != kKernelAbiVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("the code follows kernel ABI version ", kernel.abi_version(),
                     ", but this runtime follows version ", kKernelAbiVersion));
  }
  return absl::OkStatus();
}

class PreparedCpuKernel final : public PreparedKernel {
 public:
  // `packing` places the kernel's temporaries, then each step's scratch memory.
  PreparedCpuKernel(Code code, std::vector<std::unique_ptr<PreparedStep>> steps, Packing packing)
      : code_(std::move(code)), steps_(std::move(steps)), packing_(std::move(packing)) {}

  int64_t workspace_bytes() const override { return packing_.bytes; }

  absl::Status Launch(std::span<void* const> buffers, std::byte* workspace) const override {
    const size_t temporaries = packing_.offsets.size() - steps_.size();
    if (temporaries > 0) {
      // Kept between launches, so that only a thread's first one allocates.
      thread_local std::vector<void*> all;
      all.assign(buffers.begin(), buffers.end());
      for (size_t i = 0; i < temporaries; ++i) all.push_back(workspace + packing_.offsets[i]);
      buffers = all;
    }
    for (size_t i = 0; i < steps_.size(); ++i) {
      ABSL_RETURN_IF_ERROR(
          steps_[i]->Run(buffers.data(), workspace + packing_.offsets[temporaries + i]));
    }
    return absl::OkStatus();
  }

 private:
  Code code_;
  std::vector<std::unique_ptr<PreparedStep>> steps_;
  Packing packing_;
};

class CpuKernel final : public LoadedKernel {
 public:
  CpuKernel(const v1::Kernel& kernel, Code code, SizeParser& parser)
      : code_(std::move(code)), temporaries_(parser.ParseAll(kernel.temporaries())) {
    const int buffers = kernel.inputs_size() + kernel.outputs_size() + kernel.temporaries_size();
    for (const v1::Step& step : kernel.steps()) {
      if (step.has_loop_nest()) {
        steps_.push_back(
            LoadLoopNest(step.loop_nest(), {code_.get(), kernel.code().size()}, parser));
      } else if (step.has_mat_mul()) {
        steps_.push_back(LoadMatMul(step.mat_mul(), buffers, parser));
      } else if (step.has_convolution()) {
        steps_.push_back(LoadConvolution(step.convolution(), buffers, parser));
      }
    }
    parser.Require(steps_.size() == kernel.steps_size(), "a step is of an unknown kind");
  }

  absl::StatusOr<std::unique_ptr<PreparedKernel>> Prepare(
      std::span<const int64_t> symbols) const override {
    SizeEvaluator sizes(symbols);
    std::vector<LiveBuffer> live = sizes.Evaluate(temporaries_);
    std::vector<std::unique_ptr<PreparedStep>> steps;
    for (int i = 0; i < steps_.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(steps.emplace_back(), steps_[i](sizes));
      live.push_back({steps.back()->scratch_bytes(), i, i});
    }
    ABSL_RETURN_IF_ERROR(sizes.status());
    ABSL_ASSIGN_OR_RETURN(Packing packing, PackByLiveness(live));
    return std::make_unique<PreparedCpuKernel>(code_, std::move(steps), std::move(packing));
  }

 private:
  Code code_;
  std::vector<Temporary> temporaries_;
  std::vector<LoadedStep> steps_;
};

class Cpu final : public Device {
 public:
  absl::StatusOr<std::vector<std::unique_ptr<LoadedKernel>>> Load(
      std::span<const v1::Kernel> kernels) override {
    for (const v1::Kernel& kernel : kernels) ABSL_RETURN_IF_ERROR(CheckRunnable(kernel));
    ABSL_ASSIGN_OR_RETURN(std::vector<Code> code, MapCode(kernels));
    SizeParser parser;
    std::vector<std::unique_ptr<LoadedKernel>> loaded;
    for (size_t i = 0; i < kernels.size(); ++i) {
      loaded.push_back(std::make_unique<CpuKernel>(kernels[i], std::move(code[i]), parser));
    }
    ABSL_RETURN_IF_ERROR(parser.status());
    return loaded;
  }

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) override {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate({DType::kUint8, {bytes}}));
    return std::shared_ptr<std::byte>(std::make_shared<Tensor>(tensor), tensor.data());
  }

  absl::Status Zero(void* address, int64_t bytes) override {
    std::fill_n(static_cast<char*>(address), bytes, 0);
    return absl::OkStatus();
  }

  absl::Status CopyToDevice(void* address, const void* host, int64_t bytes) override {
    std::copy_n(static_cast<const char*>(host), bytes, static_cast<char*>(address));
    return absl::OkStatus();
  }

  absl::Status CopyToHost(void* host, const void* address, int64_t bytes) override {
    return CopyToDevice(host, address, bytes);
  }

  absl::Status Synchronize() override { return absl::OkStatus(); }
};

}  // namespace

Device& CpuDevice() {
  static absl::NoDestructor<Cpu> cpu;
  return *cpu;
}

}  // namespace kiln
