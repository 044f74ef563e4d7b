#include "runtime/launcher.h"

#include <map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/synchronization/mutex.h"

namespace kiln {

// The workspaces that no launch is using. They go with the device's last launcher.
class Launcher::Workspaces {
 public:
  struct Block {
    std::shared_ptr<std::byte> memory;
    int64_t bytes = 0;
  };

  static std::shared_ptr<Workspaces> Of(const Device& device) {
    static absl::Mutex mutex(absl::kConstInit);
    static absl::NoDestructor<std::map<const Device*, std::weak_ptr<Workspaces>>> all;
    const absl::MutexLock lock(mutex);
    std::shared_ptr<Workspaces> workspaces = (*all)[&device].lock();
    if (workspaces == nullptr) (*all)[&device] = workspaces = std::make_shared<Workspaces>();
    return workspaces;
  }

  absl::StatusOr<Block> Take(Device& device, int64_t bytes) {
    if (Block block = Pop(); block.bytes >= bytes) return block;
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> memory, device.Allocate(bytes));
    return Block{std::move(memory), bytes};
  }

  void Return(Block block) {
    const absl::MutexLock lock(mutex_);
    idle_.push_back(std::move(block));
  }

 private:
  Block Pop() {
    const absl::MutexLock lock(mutex_);
    if (idle_.empty()) return {};
    Block block = std::move(idle_.back());
    idle_.pop_back();
    return block;
  }

  absl::Mutex mutex_;
  std::vector<Block> idle_ ABSL_GUARDED_BY(mutex_);
};

Launcher::Launcher(PreparedProgram prepared)
    : prepared_(std::move(prepared)), workspaces_(Workspaces::Of(*prepared_.program().device)) {}

absl::Status Launcher::Launch(std::span<void* const> buffers) const {
  Device& device = *prepared_.program().device;
  const size_t bytes = prepared_.workspace_bytes();
  Workspaces::Block workspace;
  if (bytes > 0) {
    ABSL_ASSIGN_OR_RETURN(workspace, workspaces_->Take(device, bytes));
  }
  absl::Status status = prepared_.Launch(buffers, {workspace.memory.get(), bytes});
  status.Update(device.Synchronize());
  if (bytes > 0) workspaces_->Return(std::move(workspace));
  return status;
}

absl::Status Launcher::LaunchOnCopies(std::span<const Tensor> tensors) const {
  Device& device = *prepared_.program().device;
  const size_t input_count = input_types().size();
  std::vector<std::shared_ptr<std::byte>> copies;
  std::vector<void*> buffers;
  absl::Status status = [&]() -> absl::Status {
    for (const Tensor& tensor : tensors) {
      ABSL_ASSIGN_OR_RETURN(copies.emplace_back(), device.Allocate(tensor.byte_size()));
      buffers.push_back(copies.back().get());
      if (buffers.size() > input_count) continue;
      ABSL_RETURN_IF_ERROR(device.CopyToDevice(buffers.back(), tensor.data(), tensor.byte_size()));
    }
    ABSL_RETURN_IF_ERROR(Launch(buffers));
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!prepared_.Writes(i)) continue;
      const Tensor& tensor = tensors[i];
      ABSL_RETURN_IF_ERROR(device.CopyToHost(tensor.data(), buffers[i], tensor.byte_size()));
    }
    return absl::OkStatus();
  }();
  // Even after a failure, copies may be under way.
  status.Update(device.Synchronize());
  return status;
}

absl::StatusOr<std::vector<Tensor>> Launcher::Run(std::span<const Tensor> inputs) const {
  std::vector<Tensor> tensors(inputs.begin(), inputs.end());
  for (const TensorType& type : output_types()) {
    ABSL_ASSIGN_OR_RETURN(tensors.emplace_back(), Tensor::Allocate(type));
  }
  if (prepared_.program().device->addresses_host_memory()) {
    std::vector<void*> buffers;
    for (const Tensor& tensor : tensors) buffers.push_back(tensor.data());
    ABSL_RETURN_IF_ERROR(Launch(buffers));
  } else {
    ABSL_RETURN_IF_ERROR(LaunchOnCopies(tensors));
  }
  tensors.erase(tensors.begin(), tensors.begin() + inputs.size());
  return tensors;
}

}  // namespace kiln
