#include "ascend_runtime/ascend_device.h"

#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ascend_runtime/memory_pool.h"
#include "ascend_runtime/staging.h"
#include "ascend_runtime/steps.h"
#include "proto/kernel.pb.h"
#include "tensor/ascend_abi.h"

namespace kiln {
namespace npu {
namespace {

// One kernel's code on the card.
class Binaries {
 public:
  explicit Binaries(Stream& stream) : stream_(stream) {}
  Binaries(const Binaries&) = delete;
  Binaries& operator=(const Binaries&) = delete;
  ~Binaries() {
    stream_.AfterQueuedWork(
        [&cann = stream_.cann(), handles = std::move(handles_), images = std::move(images_)] {
          for (const acl::Binary handle : handles) cann.aclrtBinaryUnLoad(handle);
        });
  }

  absl::Status Load(const std::string& bytes) {
    using Type = acl::BinaryOption::Type;
    acl::BinaryOption list[] = {{Type::kLazyLoad, 0}, {Type::kMagic, acl::kVectorCoreMagic}};
    const acl::BinaryOptions options{list, std::size(list)};
    const std::vector<char>& image = images_.emplace_back(bytes.begin(), bytes.end());
    acl::Binary handle = nullptr;
    ABSL_RETURN_IF_ERROR(KILN_ACL(stream_.cann(), aclrtBinaryLoadFromData, image.data(),
                                  image.size(), &options, &handle));
    handles_.push_back(handle);
    return absl::OkStatus();
  }

  std::span<const acl::Binary> handles() const { return handles_; }

 private:
  Stream& stream_;
  std::vector<acl::Binary> handles_;
  // CANN does not promise to copy what it loads.
  std::vector<std::vector<char>> images_;
};

// Leaves out the steps that are for another kind of device.
absl::StatusOr<std::vector<LoadedStep>> LoadSteps(const v1::Kernel& kernel,
                                                  const StepScope& scope) {
  std::vector<LoadedStep> steps;
  const auto add = [&](const auto& step) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(steps.emplace_back(), LoadStep(step, scope));
    return absl::OkStatus();
  };
  for (const v1::Step& step : kernel.steps()) {
    if (step.has_device_function()) ABSL_RETURN_IF_ERROR(add(step.device_function()));
    if (step.has_mat_mul()) ABSL_RETURN_IF_ERROR(add(step.mat_mul()));
    if (step.has_convolution()) ABSL_RETURN_IF_ERROR(add(step.convolution()));
    if (step.has_convolution_gradient()) ABSL_RETURN_IF_ERROR(add(step.convolution_gradient()));
    if (step.has_pooling()) ABSL_RETURN_IF_ERROR(add(step.pooling()));
    if (step.has_scatter()) ABSL_RETURN_IF_ERROR(add(step.scatter()));
    if (step.has_cum_sum()) ABSL_RETURN_IF_ERROR(add(step.cum_sum()));
    if (step.has_aclnn()) ABSL_RETURN_IF_ERROR(add(step.aclnn()));
  }
  return steps;
}

// The card's context is current.
absl::StatusOr<AscendDevice::Properties> ReadProperties(const Cann& cann, int card) {
  const std::string_view chip = absl::NullSafeStringView(cann.aclrtGetSocName());
  const absl::StatusOr<Target> target = ParseTarget(chip);
  if (!target.ok() || !IsAscend(*target)) {
    return absl::UnimplementedError(absl::StrCat("Kiln has no target for the chip '", chip, "'"));
  }
  int64_t cores = 0;
  ABSL_RETURN_IF_ERROR(
      KILN_ACL(cann, aclrtGetDeviceInfo, card, acl::DeviceAttribute::kVectorCores, &cores));
  if (cores < 1) return absl::FailedPreconditionError("the card has no vector cores");
  size_t free = 0, total = 0;
  ABSL_RETURN_IF_ERROR(KILN_ACL(cann, aclrtGetMemInfo, acl::MemoryKind::kHbm, &free, &total));
  return AscendDevice::Properties{*target, cores, static_cast<int64_t>(free),
                                  static_cast<int64_t>(total)};
}

class Card final : public AscendDevice {
 public:
  Card(std::unique_ptr<Stream> stream, const Options& options, const Properties& properties,
       void* sync_address)
      : properties_(properties),
        stream_(std::move(stream)),
        pool_(*stream_, options.max_idle_bytes),
        staging_(*stream_, options.staging_bytes),
        launcher_(*stream_, options.max_executors),
        machine_{*stream_, launcher_, properties.target, properties.vector_cores, sync_address} {}

  const Properties& properties() const override { return properties_; }
  bool addresses_host_memory() const override { return false; }

  absl::StatusOr<std::vector<std::unique_ptr<LoadedKernel>>> Load(
      std::span<const v1::Kernel> kernels) override {
    for (const v1::Kernel& kernel : kernels) ABSL_RETURN_IF_ERROR(CheckRunnable(kernel));
    std::vector<std::unique_ptr<LoadedKernel>> loaded;
    for (const v1::Kernel& kernel : kernels) {
      ABSL_ASSIGN_OR_RETURN(loaded.emplace_back(), LoadKernel(kernel));
    }
    return loaded;
  }

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) override {
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> memory, pool_.Allocate(bytes));
    ABSL_RETURN_IF_ERROR(Zero(memory.get(), bytes));
    return memory;
  }

  absl::Status Zero(void* address, int64_t bytes) override {
    return QueueZeros(*stream_, address, bytes);
  }

  absl::Status CopyToDevice(void* address, const void* host, int64_t bytes) override {
    return staging_.ToDevice(static_cast<std::byte*>(address),
                             std::span(static_cast<const std::byte*>(host), bytes));
  }

  absl::Status CopyToHost(void* host, const void* address, int64_t bytes) override {
    return staging_.ToHost(std::span(static_cast<std::byte*>(host), bytes),
                           static_cast<const std::byte*>(address));
  }

  absl::Status Synchronize() override { return stream_->Synchronize(); }

 private:
  absl::Status CheckRunnable(const v1::Kernel& kernel) const {
    if (kernel.target() == Name(machine_.target)) return CheckAbiVersion(kernel, kAscendAbiVersion);
    return absl::FailedPreconditionError(absl::StrCat(
        "this ", Name(machine_.target), " card cannot run code for '", kernel.target(), "'"));
  }

  absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadKernel(const v1::Kernel& kernel) {
    ABSL_RETURN_IF_ERROR(stream_->Enter());
    const auto binaries = std::make_shared<Binaries>(*stream_);
    for (const std::string& binary : kernel.binaries())
      ABSL_RETURN_IF_ERROR(binaries->Load(binary));
    Resident resident{.code = binaries};
    for (const std::string& bytes : kernel.constants()) {
      ABSL_ASSIGN_OR_RETURN(resident.constants.emplace_back(), pool_.Allocate(bytes.size()));
      ABSL_RETURN_IF_ERROR(
          CopyToDevice(resident.constants.back().get(), bytes.data(), bytes.size()));
    }
    SizeParser parser;
    const int buffer_count = kernel.inputs_size() + kernel.outputs_size() +
                             kernel.temporaries_size() + kernel.constants_size();
    ABSL_ASSIGN_OR_RETURN(std::vector<LoadedStep> steps,
                          LoadSteps(kernel, {machine_, binaries->handles(), buffer_count, parser}));
    auto loaded = LoadSteppedKernel(kernel, std::move(steps), std::move(resident), parser);
    ABSL_RETURN_IF_ERROR(parser.status());
    return loaded;
  }

  const Properties properties_;
  // Goes last, and then frees what the others have left with it.
  const std::unique_ptr<Stream> stream_;
  MemoryPool pool_;
  Staging staging_;
  OpLauncher launcher_;
  const Machine machine_;
};

}  // namespace
}  // namespace npu

absl::StatusOr<std::unique_ptr<AscendDevice>> AscendDevice::Open(const Options& options) {
  if (options.staging_bytes < 1)
    return absl::InvalidArgumentError("staging_bytes must be positive");
  ABSL_ASSIGN_OR_RETURN(const npu::Cann* cann, npu::Cann::Get());
  ABSL_ASSIGN_OR_RETURN(auto stream, npu::Stream::Open(*cann, options.card, options.timeout));
  ABSL_ASSIGN_OR_RETURN(const Properties properties, npu::ReadProperties(*cann, options.card));
  void* sync_address = nullptr;
  if (!IsAscend950(properties.target)) {
    ABSL_RETURN_IF_ERROR(KILN_ACL(*cann, aclrtGetHardwareSyncAddr, &sync_address));
  }
  return std::make_unique<npu::Card>(std::move(stream), options, properties, sync_address);
}

absl::StatusOr<int> CountAscendCards() {
  ABSL_ASSIGN_OR_RETURN(const npu::Cann* cann, npu::Cann::Get());
  uint32_t count = 0;
  ABSL_RETURN_IF_ERROR(KILN_ACL(*cann, aclrtGetDeviceCount, &count));
  return count;
}

void FinalizeCann() {
  if (const absl::StatusOr<const npu::Cann*> cann = npu::Cann::Get(); cann.ok()) {
    (*cann)->Finalize();
  }
}

}  // namespace kiln
