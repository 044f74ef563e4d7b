#include "compiler/cpu/compile.h"

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/cpu/machine_code.h"
#include "compiler/cpu/nest_emitter.h"
#include "compiler/cpu/vector_memory.h"
#include "compiler/schedule/kernel_proto.h"
#include "compiler/schedule/schedule.h"
#include "llvm/IR/Module.h"
#include "proto/kernel.pb.h"

namespace kiln {
namespace {

// A kernel is shared by every machine of its target, so these are typical sizes, not measured ones.
schedule::Machine MachineFor(Target target) {
  return {.lanes = cpu::VectorLanes(target),
          .nearest_cache_bytes = 48 << 10,
          .private_cache_bytes = 1 << 20,
          .shared_cache_bytes = 32 << 20,
          .max_shuffled_load_stride = cpu::MaxShuffledLoadStride(target),
          .max_shuffled_store_stride = cpu::MaxShuffledStoreStride(target)};
}

// A kernel as LLVM IR.
struct EmittedKernel {
  EmittedKernel(const schedule::Schedule& schedule, Target target) {
    context.setDiscardValueNames(true);
    module = cpu::NewModule(context, target);
    cpu::VectorBuilder builder(context, target);
    const std::vector<int> slots = schedule::BufferSlots(schedule);
    for (const schedule::Step& step : schedule.steps) {
      const auto* nest = std::get_if<schedule::LoopNest>(&step);
      if (nest == nullptr) continue;
      cpu::StepFrame frame(builder, *module, schedule.buffers, slots);
      cpu::EmitNest(builder, frame, *nest, MachineFor(target));
      nests.push_back({.arguments = frame.arguments()});
    }
  }

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
  std::vector<schedule::EmittedNest> nests;
};

}  // namespace

absl::StatusOr<v1::Kernel> CompileForCpu(const Graph& body, Target target) {
  ABSL_ASSIGN_OR_RETURN(const schedule::Schedule schedule,
                        schedule::ScheduleKernel(body, MachineFor(target)));
  EmittedKernel emitted(schedule, target);
  cpu::MachineCode code;
  if (!emitted.nests.empty()) {
    ABSL_ASSIGN_OR_RETURN(code, cpu::GenerateMachineCode(*emitted.module, target));
  }
  for (int i = 0; i < emitted.nests.size(); ++i) emitted.nests[i].entry = code.entries[i];

  v1::Kernel kernel;
  ABSL_RETURN_IF_ERROR(schedule::DescribeKernel(body, schedule, emitted.nests, &kernel));
  kernel.set_target(Name(target));
  kernel.set_abi_version(kKernelAbiVersion);
  kernel.set_code(std::move(code.bytes));
  return kernel;
}

absl::StatusOr<std::string> ListCpuCode(const Graph& body, Target target) {
  ABSL_ASSIGN_OR_RETURN(const schedule::Schedule schedule,
                        schedule::ScheduleKernel(body, MachineFor(target)));
  const EmittedKernel emitted(schedule, target);
  ABSL_ASSIGN_OR_RETURN(const std::string assembly, cpu::GenerateAssembly(*emitted.module, target));
  return absl::StrCat(schedule::ToText(schedule), "\n", assembly);
}

}  // namespace kiln
