#include "compiler/ascend/compile.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ascend/chip.h"
#include "compiler/ascend/nest_emitter.h"
#include "compiler/schedule/kernel_proto.h"
#include "compiler/schedule/schedule.h"
#include "proto/kernel.pb.h"
#include "tensor/ascend_abi.h"

namespace kiln {
namespace {

// Each attempt after the first plans for two thirds of the buffer of the one before.
constexpr int kMaxAttempts = 10;
constexpr std::string_view kModuleSeparator = "\n// -----\n\n";

// The vendor's compiler takes one function at a time, so each distinct nest is a module.
struct EmittedKernel {
  schedule::Schedule schedule;
  std::vector<schedule::EmittedNest> nests;
  std::vector<std::string> modules;
};

absl::StatusOr<EmittedKernel> Emit(const Graph& body, Target target, int attempt = 0) {
  ABSL_RETURN_IF_ERROR(ascend::CheckSupported(body, target));
  schedule::Chip chip = ascend::DescribeChip(target);
  for (int i = 0; i < attempt; ++i) chip.buffer_bytes = chip.buffer_bytes * 2 / 3;
  EmittedKernel kernel;
  ABSL_ASSIGN_OR_RETURN(kernel.schedule, schedule::ScheduleKernel(body, {.chip = chip}));
  absl::flat_hash_map<std::string, int> numbers;
  for (const schedule::Step& step : kernel.schedule.steps) {
    const auto* nest = std::get_if<schedule::LoopNest>(&step);
    if (nest == nullptr) continue;
    schedule::EmittedNest& emitted = kernel.nests.emplace_back();
    const auto [module, is_new] = numbers.emplace(ascend::EmitNest(*nest, emitted), numbers.size());
    if (is_new) kernel.modules.push_back(module->first);
    emitted.entry = module->second;
    if (emitted.buffers.size() + emitted.arguments.size() > kMaxDeviceArguments) {
      return absl::UnimplementedError(
          absl::StrCat("one expression needs more than the ", kMaxDeviceArguments,
                       " tensors and sizes that a launch on ", Name(target), " can pass"));
    }
  }
  return kernel;
}

// Remembers what it has built, because smaller tiles leave some modules as they were.
class ModuleBuilder {
 public:
  explicit ModuleBuilder(AscendBuilder build) : build_(build) {}

  absl::Status AddBinaries(const std::vector<std::string>& modules, v1::Kernel& kernel) {
    for (const std::string& module : modules) {
      const auto [known, is_new] = binaries_.try_emplace(module);
      if (is_new) known->second = build_(module);
      ABSL_RETURN_IF_ERROR(known->second.status());
      kernel.add_binaries(*known->second);
    }
    return absl::OkStatus();
  }

 private:
  AscendBuilder build_;
  absl::flat_hash_map<std::string, absl::StatusOr<std::string>> binaries_;
};

}  // namespace

absl::StatusOr<v1::Kernel> CompileForAscend(const Graph& body, Target target, AscendBuilder build) {
  ModuleBuilder builder(build);
  absl::Status built;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    ABSL_ASSIGN_OR_RETURN(const EmittedKernel emitted, Emit(body, target, attempt));
    v1::Kernel kernel;
    ABSL_RETURN_IF_ERROR(schedule::DescribeKernel(body, emitted.schedule, emitted.nests, &kernel));
    built = builder.AddBinaries(emitted.modules, kernel);
    if (absl::IsResourceExhausted(built)) continue;
    ABSL_RETURN_IF_ERROR(built);
    kernel.set_target(Name(target));
    kernel.set_abi_version(kAscendAbiVersion);
    for (const schedule::Buffer& buffer : emitted.schedule.buffers) {
      if (buffer.literal && buffer.first_use >= 0) kernel.add_constants(buffer.literal->bytes());
    }
    return kernel;
  }
  return absl::UnimplementedError(absl::StrCat("no tile of this kernel fits the on-chip buffer of ",
                                               Name(target), ": ", built.message()));
}

absl::StatusOr<std::string> AscendSource(const Graph& body, Target target) {
  ABSL_ASSIGN_OR_RETURN(const EmittedKernel kernel, Emit(body, target));
  return absl::StrJoin(kernel.modules, kModuleSeparator);
}

absl::StatusOr<std::string> ListAscendCode(const Graph& body, Target target) {
  ABSL_ASSIGN_OR_RETURN(const EmittedKernel kernel, Emit(body, target));
  return absl::StrCat(schedule::ToText(kernel.schedule), "\n",
                      absl::StrJoin(kernel.modules, kModuleSeparator));
}

}  // namespace kiln
