// What the runtime needs of a CPU or an accelerator.

#ifndef KILN_RUNTIME_DEVICE_H_
#define KILN_RUNTIME_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensor/weight.h"

namespace kiln {
namespace v1 {
class Kernel;
}

// A kernel with every size fixed. It keeps its code loaded.
class PreparedKernel {
 public:
  virtual ~PreparedKernel() = default;

  virtual int64_t workspace_bytes() const = 0;
  // If not null, the kernel takes its packable input in this layout.
  virtual std::shared_ptr<const PackedLayout> packed_layout() const { return nullptr; }
  // Queues the kernel. `buffers` holds the device addresses of its inputs, then of its outputs.
  virtual absl::Status Launch(std::span<void* const> buffers, std::byte* workspace) const = 0;
};

class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;

  // Does all the work that depends on the values of the kernel's symbols but not on addresses.
  virtual absl::StatusOr<std::unique_ptr<PreparedKernel>> Prepare(
      std::span<const int64_t> symbols) const = 0;

  // The input that a library would read faster in a layout of its own, or -1.
  virtual int packable_input() const { return -1; }
  // As Prepare, for when that input never changes, and so can be packed once.
  virtual absl::StatusOr<std::unique_ptr<PreparedKernel>> PrepareForWeight(
      std::span<const int64_t> symbols) const {
    return Prepare(symbols);
  }
};

// Memory, and one queue whose work runs in order. Work may finish, and report its failure, as late
// as the next Synchronize; host memory must stay allocated until then. Devices and their kernels
// are thread-safe, and a device must outlive its kernels and its memory.
class Device {
 public:
  virtual ~Device() = default;

  // Whether kernels take the host's addresses as they are.
  virtual bool addresses_host_memory() const = 0;

  // Loads nothing if any kernel is for a target or an ABI version that the device cannot run.
  virtual absl::StatusOr<std::vector<std::unique_ptr<LoadedKernel>>> Load(
      std::span<const v1::Kernel> kernels) = 0;

  // Zero-filled, and aligned to kBufferAlignment.
  virtual absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) = 0;
  virtual absl::Status Zero(void* address, int64_t bytes) = 0;
  virtual absl::Status CopyToDevice(void* address, const void* host, int64_t bytes) = 0;
  virtual absl::Status CopyToHost(void* host, const void* address, int64_t bytes) = 0;

  // Fails every time once the device is lost.
  virtual absl::Status Synchronize() = 0;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_DEVICE_H_
