#ifndef KILN_COMPILER_ASCEND_NEST_EMITTER_H_
#define KILN_COMPILER_ASCEND_NEST_EMITTER_H_

#include <string>

#include "compiler/schedule/kernel_proto.h"
#include "compiler/schedule/schedule.h"

namespace kiln::ascend {

// Returns an MLIR module with one function, and fills in all of `emitted` but its entry.
std::string EmitNest(const schedule::LoopNest& nest, schedule::EmittedNest& emitted);

}  // namespace kiln::ascend

#endif  // KILN_COMPILER_ASCEND_NEST_EMITTER_H_
