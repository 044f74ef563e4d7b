// What kernels have in common on every device: steps that run in order, on the kernel's buffers and
// on temporaries in its workspace.

#ifndef KILN_RUNTIME_STEPPED_KERNEL_H_
#define KILN_RUNTIME_STEPPED_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device.h"
#include "runtime/sizes.h"

namespace kiln {

// A step with every size fixed.
class PreparedStep {
 public:
  virtual ~PreparedStep() = default;

  virtual int64_t scratch_bytes() const = 0;
  // As PreparedKernel::packed_layout.
  virtual std::shared_ptr<const PackedLayout> packed_layout() const { return nullptr; }
  // `buffers` holds the kernel's inputs, outputs, temporaries and constants.
  virtual absl::Status Run(void* const* buffers, std::byte* scratch) const = 0;
};

// Prepares a step for the values of its kernel's symbols.
using LoadedStep = std::function<absl::StatusOr<std::unique_ptr<PreparedStep>>(SizeEvaluator&)>;

// What a kernel has on its device for as long as it, or anything prepared from it, lives.
struct Resident {
  std::shared_ptr<const void> code;
  std::vector<std::shared_ptr<std::byte>> constants;
};

// Another form of a kernel's only step, for when the input is a weight.
struct StepForWeight {
  int input = -1;
  LoadedStep step;
};

// `steps` are those of the kernel's that the device knows. Malformed kernels go to the parser.
std::unique_ptr<LoadedKernel> LoadSteppedKernel(const v1::Kernel& kernel,
                                                std::vector<LoadedStep> steps, Resident resident,
                                                SizeParser& parser, StepForWeight for_weight = {});

// Refuses a kernel that follows another version of the device's calling convention.
absl::Status CheckAbiVersion(const v1::Kernel& kernel, int version);

}  // namespace kiln

#endif  // KILN_RUNTIME_STEPPED_KERNEL_H_
