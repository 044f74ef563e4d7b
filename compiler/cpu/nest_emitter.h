#ifndef KILN_COMPILER_CPU_NEST_EMITTER_H_
#define KILN_COMPILER_CPU_NEST_EMITTER_H_

#include "compiler/cpu/step_frame.h"
#include "compiler/cpu/vector_builder.h"
#include "compiler/schedule/schedule.h"

namespace kiln::cpu {

// Fills in the frame's function with the nest's loops.
void EmitNest(VectorBuilder& b, StepFrame& frame, const schedule::LoopNest& nest,
              const schedule::Machine& machine);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_NEST_EMITTER_H_
