#include "tests/conformance/execute.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/cpu/compile.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/plan.h"
#include "runtime/arena.h"
#include "runtime/cpu/cpu_device.h"
#include "tests/aarch64/device.h"

namespace kiln {
namespace {

absl::StatusOr<Graph> AsOneKernel(const Graph& graph) {
  Builder b;
  std::vector<Value> inputs;
  for (NodeId id = 0; id < graph.input_count; ++id) {
    inputs.push_back(b.Input(graph[id].name, graph[id].type.tensor));
  }
  b.Output(b.Fuse(std::make_shared<Graph>(graph), inputs));
  return std::move(b).Finish();
}

// Different settings often give the same kernels.
absl::StatusOr<v1::Kernel> Compile(const PlannedKernel& kernel, Target target) {
  static auto& recent = *new std::map<std::pair<std::string, Target>, absl::StatusOr<v1::Kernel>>;
  if (recent.size() > 10'000) recent.clear();
  const auto [entry, is_new] = recent.try_emplace({kernel.digest, target});
  if (is_new) entry->second = CompileForCpu(kernel.body, target);
  return entry->second;
}

Tensor GuardedJunk(const TensorType& type) {
  const int64_t page = getpagesize();
  const int64_t bytes = type.bytes().constant();
  const int64_t usable = AlignUp(bytes, page);
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK(start != MAP_FAILED && mprotect(start + page, usable, PROT_READ | PROT_WRITE) == 0);
  std::fill_n(start + page, usable, std::byte{0xFB});
  return {type, {start + page + usable - bytes, [=](void*) { munmap(start, usable + 2 * page); }}};
}

}  // namespace

std::string Setting::ToString() const {
  return absl::StrCat(Name(target), one_kernel ? " as one kernel " : " ", flags);
}

std::vector<Target> TestableTargets() {
  std::vector<Target> targets;
  for (Target target : {Target::kAvx512, Target::kAvx2, Target::kX86_64, Target::kAarch64}) {
    if (HostCanRun(target) || target == Target::kAarch64) targets.push_back(target);
  }
  return targets;
}

absl::StatusOr<LoadedProgram> CompileAndLoad(const Graph& graph, const Setting& setting,
                                             std::span<const Weight> weights) {
  ABSL_ASSIGN_OR_RETURN(const Graph source, setting.one_kernel ? AsOneKernel(graph) : graph);
  ABSL_ASSIGN_OR_RETURN(const Graph functional, Functionalize(source));
  ABSL_ASSIGN_OR_RETURN(const Plan plan, PlanGraph(Canonicalize(functional).graph, setting.target,
                                                   ParseFlags(setting.flags)));
  std::vector<v1::Kernel> kernels;
  for (const PlannedKernel& kernel : plan.kernels) {
    ABSL_ASSIGN_OR_RETURN(kernels.emplace_back(), Compile(kernel, setting.target));
  }
  return LoadedProgram::Load(HostCanRun(setting.target) ? CpuDevice() : EmulatedAarch64Device(),
                             plan.program, kernels, {}, weights);
}

absl::StatusOr<Outcome> LaunchGuarded(const LoadedProgram& program,
                                      std::span<const Tensor> inputs) {
  Outcome outcome;
  std::vector<TensorType> types;
  std::vector<void*> buffers;
  for (const Tensor& input : inputs) {
    types.push_back(input.type());
    const Tensor& copy = outcome.inputs.emplace_back(GuardedJunk(input.type()));
    std::copy_n(input.data(), input.byte_size(), copy.data());
    buffers.push_back(copy.data());
  }
  ABSL_ASSIGN_OR_RETURN(const PreparedProgram prepared, program.Prepare(types));
  for (const TensorType& type : prepared.output_types()) {
    buffers.push_back(outcome.outputs.emplace_back(GuardedJunk(type)).data());
  }
  const Tensor workspace = GuardedJunk({DType::kUint8, {AlignUp(prepared.workspace_bytes())}});
  ABSL_RETURN_IF_ERROR(
      prepared.Launch(buffers, workspace.As<std::byte>().first(prepared.workspace_bytes())));
  return outcome;
}

}  // namespace kiln
