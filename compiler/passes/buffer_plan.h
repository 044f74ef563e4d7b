#ifndef KILN_COMPILER_PASSES_BUFFER_PLAN_H_
#define KILN_COMPILER_PASSES_BUFFER_PLAN_H_

#include "compiler/passes/launch_list.h"

namespace kiln {
namespace v1 {
class Program;
}

// Fills in a program's launches and temporaries, each of which lives from the launch that writes it
// to the last that reads it. The list's kernels must be assigned.
void PlanBuffers(const LaunchList& list, v1::Program& program);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_BUFFER_PLAN_H_
