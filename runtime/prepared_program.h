#ifndef KILN_RUNTIME_PREPARED_PROGRAM_H_
#define KILN_RUNTIME_PREPARED_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "runtime/device.h"
#include "runtime/signature.h"
#include "runtime/sizes.h"
#include "tensor/weight.h"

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

  // The value of one of the last inputs. A constant that the device can read where it is stays
  // `shared` with other loads; any other has `memory` of its own.
  struct BoundInput {
    std::optional<Weight> shared;
    std::shared_ptr<std::byte> memory;
  };

  int caller_input_count() const { return signature.inputs.size() - weights.size(); }

  Device* device;
  Signature signature;
  std::vector<Kernel> kernels;
  std::vector<Launch> launches;
  std::vector<Temporary> temporaries;
  // The buffer numbers of outputs that no launch writes.
  std::vector<int> placeholders;
  std::vector<BoundInput> weights;
  // If the program updates a weight, its launches take turns.
  std::unique_ptr<absl::Mutex> state_mutex;
};

// A program with every size fixed. Immutable: threads may launch it at once on different buffers.
class PreparedProgram {
 public:
  static absl::StatusOr<PreparedProgram> Create(std::shared_ptr<const ProgramImage> program,
                                                std::span<const TensorType> inputs);

  const ProgramImage& program() const { return *program_; }
  // Of the caller's inputs: weights are left out, here and in a launch's buffers.
  const std::vector<TensorType>& input_types() const { return input_types_; }
  const std::vector<TensorType>& output_types() const { return output_types_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }
  // Whether a launch writes this one of its buffers.
  bool Writes(int buffer) const { return buffers_[buffer].written; }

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
  // An offset from one of a launch's buffers, from its workspace or, after those, from null.
  struct Address {
    int base;
    uintptr_t offset = 0;
  };
  struct Call {
    const PreparedKernel* kernel;
    int64_t workspace_offset;
    std::vector<Address> arguments;
  };

  PreparedProgram() = default;

  absl::Status FixSizes(std::span<const int64_t> symbols);
  absl::Status PrepareCalls(SizeEvaluator& sizes, std::span<const LiveBuffer> temporaries);
  absl::Status PlaceArguments(std::span<const int64_t> temporary_offsets);
  absl::StatusOr<const std::byte*> HoldWeight(int index,
                                              std::shared_ptr<const PackedLayout> layout);
  std::string DescribeBuffer(int buffer) const;
  absl::Status CheckBuffers(std::span<void* const> buffers, std::span<std::byte> workspace) const;

  std::shared_ptr<const ProgramImage> program_;
  std::vector<TensorType> input_types_;
  std::vector<TensorType> output_types_;
  // The caller's inputs, the outputs and the workspace.
  std::vector<Buffer> buffers_;
  // The forms of weights that the calls read.
  std::vector<Tensor> held_weights_;
  std::vector<std::unique_ptr<PreparedKernel>> kernels_;
  // One for each of the program's launches.
  std::vector<Call> calls_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_PREPARED_PROGRAM_H_
