#include "tests/aarch64/device.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/sizes.h"
#include "tensor/target.h"
#include "tests/aarch64/emulator.h"

namespace kiln {
namespace {

class PreparedEmulatedKernel final : public PreparedKernel {
 public:
  PreparedEmulatedKernel(const v1::Kernel& kernel, std::span<const int64_t> symbols)
      : kernel_(kernel), symbols_(symbols.begin(), symbols.end()) {}

  int64_t workspace_bytes() const override { return 0; }

  absl::Status Launch(std::span<void* const> arguments, std::byte* workspace) const override {
    SizeParser parser;
    SizeEvaluator sizes(symbols_);
    const auto size = [&](std::string_view text) { return sizes.Value(parser.Parse(text)); };

    StepCall call{.code = kernel_.code()};
    for (const auto* types : {&kernel_.inputs(), &kernel_.outputs()}) {
      for (const v1::TensorType& type : *types) {
        call.buffers.emplace_back(static_cast<char*>(arguments[call.buffers.size()]),
                                  sizes.Size(parser.Parse(type).bytes()));
      }
    }
    std::vector<std::vector<char>> temporaries;
    for (const v1::Temporary& temporary : kernel_.temporaries()) {
      call.buffers.emplace_back(absl::MakeSpan(temporaries.emplace_back(size(temporary.bytes()))));
    }

    for (const v1::Step& step : kernel_.steps()) {
      if (!step.has_loop_nest()) {
        ABSL_RETURN_IF_ERROR(RunOnHost(step, call.buffers));
        continue;
      }
      const v1::LoopNestStep& nest = step.loop_nest();
      call.entry = nest.entry();
      call.end = size(nest.items());
      call.scratch_bytes = size(nest.scratch_bytes());
      call.arguments.clear();
      for (const std::string& argument : nest.arguments()) call.arguments.push_back(size(argument));
      if (call.end == 0) continue;
      ABSL_ASSIGN_OR_RETURN(const StepStatus status, RunOnAarch64(call));
      if (status != StepStatus::kOk) return absl::OutOfRangeError("an index is out of range");
    }
    return sizes.status();
  }

 private:
  // Makes a host kernel of the one step, to which every buffer is an input.
  absl::Status RunOnHost(const v1::Step& step, std::span<const absl::Span<char>> buffers) const {
    v1::Kernel host;
    host.set_target(Name(HostTarget()));
    host.set_abi_version(kernel_.abi_version());
    *host.add_steps() = step;
    std::vector<void*> addresses;
    for (absl::Span<char> buffer : buffers) {
      host.add_inputs()->set_dtype(v1::UINT8);
      addresses.push_back(buffer.data());
    }
    ABSL_ASSIGN_OR_RETURN(const auto loaded, CpuDevice().Load({&host, 1}));
    ABSL_ASSIGN_OR_RETURN(const auto prepared, loaded[0]->Prepare(symbols_));
    ABSL_ASSIGN_OR_RETURN(const auto workspace, CpuDevice().Allocate(prepared->workspace_bytes()));
    return prepared->Launch(addresses, workspace.get());
  }

  const v1::Kernel kernel_;
  const std::vector<int64_t> symbols_;
};

class EmulatedKernel final : public LoadedKernel {
 public:
  explicit EmulatedKernel(v1::Kernel kernel) : kernel_(std::move(kernel)) {}

  absl::StatusOr<std::unique_ptr<PreparedKernel>> Prepare(
      std::span<const int64_t> symbols) const override {
    return std::make_unique<PreparedEmulatedKernel>(kernel_, symbols);
  }

 private:
  const v1::Kernel kernel_;
};

// Its memory is the host's.
class EmulatedDevice final : public Device {
 public:
  absl::StatusOr<std::vector<std::unique_ptr<LoadedKernel>>> Load(
      std::span<const v1::Kernel> kernels) override {
    std::vector<std::unique_ptr<LoadedKernel>> loaded;
    for (const v1::Kernel& kernel : kernels) {
      if (kernel.target() != Name(Target::kAarch64)) {
        return absl::FailedPreconditionError("the emulator runs cpu-aarch64 kernels only");
      }
      loaded.push_back(std::make_unique<EmulatedKernel>(kernel));
    }
    return loaded;
  }

  bool addresses_host_memory() const override { return true; }
  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) override {
    return CpuDevice().Allocate(bytes);
  }
  absl::Status Zero(void* address, int64_t bytes) override {
    return CpuDevice().Zero(address, bytes);
  }
  absl::Status CopyToDevice(void* address, const void* host, int64_t bytes) override {
    return CpuDevice().CopyToDevice(address, host, bytes);
  }
  absl::Status CopyToHost(void* host, const void* address, int64_t bytes) override {
    return CpuDevice().CopyToHost(host, address, bytes);
  }
  absl::Status Synchronize() override { return absl::OkStatus(); }
};

}  // namespace

Device& EmulatedAarch64Device() {
  static absl::NoDestructor<EmulatedDevice> device;
  return *device;
}

}  // namespace kiln
