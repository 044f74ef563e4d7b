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
  return CheckAbiVersion(kernel, kKernelAbiVersion);
}

// The planner gives each library call a kernel of its own, so only those can pack a weight.
StepForWeight LoadForWeight(const v1::Kernel& kernel, int buffers, SizeParser& parser) {
  if (kernel.steps_size() != 1) return {};
  const v1::Step& step = kernel.steps(0);
  const auto load = [&](const auto& call, const v1::View& other, const v1::View& weight,
                        auto* load_step) -> StepForWeight {
    const int input = weight.buffer();
    const v1::Epilogue& epilogue = call.epilogue();
    if (input < 0 || input >= kernel.inputs_size() || input == other.buffer() ||
        (epilogue.has_bias() && input == epilogue.bias()) ||
        (epilogue.has_residual() && input == epilogue.residual())) {
      return {};
    }
    const TensorType type = parser.Parse(kernel.inputs(input));
    return {input, load_step(call, buffers, parser, &type)};
  };
  if (step.has_mat_mul()) {
    return load(step.mat_mul(), step.mat_mul().left(), step.mat_mul().right(), LoadMatMul);
  }
  if (!step.has_convolution()) return {};
  const v1::ConvolutionStep& convolution = step.convolution();
  return load(convolution, convolution.input(), convolution.filter(), LoadConvolution);
}

std::unique_ptr<LoadedKernel> LoadKernel(const v1::Kernel& kernel, Code code, SizeParser& parser) {
  const int buffers = kernel.inputs_size() + kernel.outputs_size() + kernel.temporaries_size();
  std::vector<LoadedStep> steps;
  for (const v1::Step& step : kernel.steps()) {
    if (step.has_loop_nest()) {
      steps.push_back(LoadLoopNest(step.loop_nest(), {code.get(), kernel.code().size()}, parser));
    } else if (step.has_mat_mul()) {
      steps.push_back(LoadMatMul(step.mat_mul(), buffers, parser));
    } else if (step.has_convolution()) {
      steps.push_back(LoadConvolution(step.convolution(), buffers, parser));
    } else if (step.has_convolution_gradient()) {
      steps.push_back(LoadConvolutionGradient(step.convolution_gradient(), buffers, parser));
    } else if (step.has_pooling()) {
      steps.push_back(LoadPooling(step.pooling(), buffers, parser));
    } else if (step.has_scatter()) {
      steps.push_back(LoadScatter(step.scatter(), buffers, parser));
    } else if (step.has_cum_sum()) {
      steps.push_back(LoadCumSum(step.cum_sum(), buffers, parser));
    }
  }
  return LoadSteppedKernel(kernel, std::move(steps), {.code = std::move(code)}, parser,
                           LoadForWeight(kernel, buffers, parser));
}

class Cpu final : public Device {
 public:
  bool addresses_host_memory() const override { return true; }

  absl::StatusOr<std::vector<std::unique_ptr<LoadedKernel>>> Load(
      std::span<const v1::Kernel> kernels) override {
    for (const v1::Kernel& kernel : kernels) ABSL_RETURN_IF_ERROR(CheckRunnable(kernel));
    ABSL_ASSIGN_OR_RETURN(std::vector<Code> code, MapCode(kernels));
    SizeParser parser;
    std::vector<std::unique_ptr<LoadedKernel>> loaded;
    for (size_t i = 0; i < kernels.size(); ++i) {
      loaded.push_back(LoadKernel(kernels[i], std::move(code[i]), parser));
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
