#ifndef KILN_RUNTIME_PREPARED_PROGRAM_H_
#define KILN_RUNTIME_PREPARED_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device.h"
#include "runtime/signature.h"
#include "runtime/sizes.h"

namespace kiln {

// A v1::Program that has been checked, with its sizes parsed and its code on a device.
struct ProgramImage {
  struct Kernel {
    std::string name;
    std::unique_ptr<LoadedKernel> code;
    // Of its inputs, then its outputs.
    std::vector<TensorType> types;
  };
  struct Launch {
    int kernel;
    std::vector<int> buffers;
    std::vector<Dim> symbols;
  };

  Device* device;
  Signature signature;
  std::vector<Kernel> kernels;
  std::vector<Launch> launches;
  std::vector<Temporary> temporaries;
  // The buffer numbers of outputs that no launch writes.
  std::vector<int> placeholders;
};

// A program with every size fixed. Immutable: threads may launch it at once on different buffers.
class PreparedProgram {
 public:
  static absl::StatusOr<PreparedProgram> Create(std::shared_ptr<const ProgramImage> program,
                                                std::span<const TensorType> inputs);

  const std::vector<TensorType>& input_types() const { return input_types_; }
  const std::vector<TensorType>& output_types() const { return output_types_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

  // Phase two: queues the program on its device. `buffers` holds the addresses of the inputs, then
  // of the outputs, each dense and aligned as its elements are. The workspace has exactly
  // workspace_bytes() and is aligned to kBufferAlignment; its contents do not matter. Nothing that
  // the program writes may overlap another buffer.
  absl::Status Launch(std::span<void* const> buffers, std::span<std::byte> workspace) const;

 private:
  struct Buffer {
    int64_t bytes;
    int alignment;
    bool written;
  };
  struct Call {
    const PreparedKernel* kernel;
    int64_t workspace_offset;
  };

  PreparedProgram() = default;

  absl::Status FixSizes(std::span<const int64_t> symbols);
  absl::Status PrepareCalls(SizeEvaluator& sizes, std::span<const LiveBuffer> temporaries);
  absl::Status CheckBuffers(std::span<void* const> buffers, std::span<std::byte> workspace) const;

  std::shared_ptr<const ProgramImage> program_;
  std::vector<TensorType> input_types_;
  std::vector<TensorType> output_types_;
  // The inputs, the outputs and the workspace.
  std::vector<Buffer> buffers_;
  std::vector<int64_t> temporary_offsets_;
  std::vector<std::unique_ptr<PreparedKernel>> kernels_;
  // One for each of the program's launches.
  std::vector<Call> calls_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_PREPARED_PROGRAM_H_
