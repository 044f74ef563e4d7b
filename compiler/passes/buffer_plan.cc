#include "compiler/passes/buffer_plan.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "proto/program.pb.h"

namespace kiln {

void PlanBuffers(const LaunchList& list, v1::Program& program) {
  // The program numbers its inputs, then its outputs, then its temporaries.
  std::vector<int> numbers(list.buffers.size(), -1);
  std::iota(numbers.begin(), numbers.begin() + list.input_count, 0);
  int next = list.input_count;
  for (const LaunchList::Output& output : list.outputs) {
    if (output.buffer != kNoBuffer) numbers[output.buffer] = next;
    ++next;
  }

  const std::vector<int> last_readers = list.LastReaders();
  for (int i = 0; i < list.size(); ++i) {
    const Launch& launch = list.launches[i];
    for (BufferId output : launch.outputs) {
      if (numbers[output] >= 0) continue;
      numbers[output] = next++;
      v1::Temporary& temporary = *program.add_temporaries();
      temporary.set_bytes(list.buffers[output].type.bytes().ToString());
      temporary.set_first_use(i);
      temporary.set_last_use(std::max(i, last_readers[output]));
    }
    v1::Launch& call = *program.add_launches();
    call.set_kernel(launch.kernel);
    for (BufferId input : launch.inputs) call.add_buffers(numbers[input]);
    for (BufferId output : launch.outputs) call.add_buffers(numbers[output]);
    for (const Dim& symbol : launch.symbols) call.add_symbols(symbol.ToString());
    call.mutable_origins()->Add(launch.origins.begin(), launch.origins.end());
  }
}

}  // namespace kiln
