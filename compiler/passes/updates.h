#ifndef KILN_COMPILER_PASSES_UPDATES_H_
#define KILN_COMPILER_PASSES_UPDATES_H_

#include "absl/status/status.h"
#include "compiler/passes/launch_list.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Adds the copies that give each output a buffer of its own, and that make each update's value the
// result of a launch. A fused kernel with room for another output writes its own copy.
absl::Status InsertCopies(LaunchList& list, const PassContext& context);

// Whether it gathers, and so fails on an index that is out of range.
bool MayFail(const Launch& launch);

// Has each update written by the launch that computes it, if no later launch reads the old value,
// and on the CPU if nothing may fail any more. The order of launches is final from here on.
absl::Status UpdateInPlace(LaunchList& list, const PassContext& context);

// Carries out the remaining updates by copies, after all other launches.
void WriteBack(LaunchList& list);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_UPDATES_H_
