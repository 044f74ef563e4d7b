#ifndef KILN_COMPILER_SCHEDULE_KERNEL_PROTO_H_
#define KILN_COMPILER_SCHEDULE_KERNEL_PROTO_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "compiler/schedule/schedule.h"

namespace kiln::v1 {
class Kernel;
}

namespace kiln::schedule {

// Each buffer's number in the compiled kernel, or -1 for an unused temporary or constant. Constants
// come last, and it is for the back end to hold them in its code or add them to the kernel.
std::vector<int> BufferSlots(const Schedule& schedule);

struct EmittedNest {
  // The offset in the code or, on a chip, the number of the binary.
  int64_t entry = 0;
  std::vector<Dim> arguments;
  // On a chip: the function, and the schedule's buffers that it takes.
  std::string function;
  std::vector<int> buffers;
};

// Fills in all of a kernel but its target and code. `nests` has an entry for each loop nest.
absl::Status DescribeKernel(const Graph& body, const Schedule& schedule,
                            std::span<const EmittedNest> nests, v1::Kernel* kernel);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_KERNEL_PROTO_H_
