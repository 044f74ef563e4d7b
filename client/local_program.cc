#include "client/local_program.h"

#include <algorithm>
#include <list>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "client/user_names.h"
#include "proto/program.pb.h"
#include "runtime/cpu/threads.h"

namespace kiln {
namespace {

absl::StatusOr<std::vector<CompiledKernel>> KernelsWithCode(Client& client,
                                                            const CompiledProgram& program) {
  if (std::ranges::all_of(program.kernels, [](auto& kernel) { return kernel.code != nullptr; })) {
    return program.kernels;
  }
  return client.GetKernelsOf(program, {.code = true});
}

}  // namespace

// The most recently used is first.
class LocalProgram::Launchers {
 public:
  std::shared_ptr<const Launcher> Find(std::span<const TensorType> inputs, int threads) {
    const absl::MutexLock lock(mutex_);
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.threads == threads && std::ranges::equal(entry.launcher->input_types(), inputs);
    });
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->launcher;
  }

  void Add(std::shared_ptr<const Launcher> launcher, int threads) {
    const absl::MutexLock lock(mutex_);
    entries_.push_front({std::move(launcher), threads});
    if (entries_.size() > kCapacity) entries_.pop_back();
  }

 private:
  static constexpr int kCapacity = 64;

  struct Entry {
    std::shared_ptr<const Launcher> launcher;
    int threads;
  };

  absl::Mutex mutex_;
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

LocalProgram::LocalProgram(LoadedProgram loaded)
    : loaded_(std::move(loaded)), launchers_(std::make_shared<Launchers>()) {}

absl::StatusOr<LocalProgram> LocalProgram::Load(Client& client, const CompiledProgram& program,
                                                Device& device) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<CompiledKernel> fetched,
                        KernelsWithCode(client, program));
  return Load(program, fetched, device);
}

absl::StatusOr<LocalProgram> LocalProgram::Load(const CompiledProgram& program, Device& device) {
  return Load(program, program.kernels, device);
}

absl::StatusOr<LocalProgram> LocalProgram::Load(const CompiledProgram& program,
                                                std::span<const CompiledKernel> fetched,
                                                Device& device) {
  std::vector<v1::Kernel> kernels;
  for (const CompiledKernel& kernel : fetched) {
    if (kernel.code == nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat("this machine cannot run a program for ", program.program->target()));
    }
    kernels.push_back(*kernel.code);
  }
  ABSL_ASSIGN_OR_RETURN(LoadedProgram loaded,
                        LoadedProgram::Load(device, *program.program, kernels, UserNamesOf(program),
                                            program.model.weights));
  return LocalProgram(std::move(loaded));
}

absl::StatusOr<std::shared_ptr<const Launcher>> LocalProgram::Prepare(
    std::span<const TensorType> inputs) const {
  const int threads = TeamSize();
  if (auto launcher = launchers_->Find(inputs, threads)) return launcher;
  ABSL_ASSIGN_OR_RETURN(PreparedProgram prepared, loaded_.Prepare(inputs));
  auto launcher = std::make_shared<const Launcher>(std::move(prepared));
  launchers_->Add(launcher, threads);
  return launcher;
}

absl::StatusOr<std::vector<Tensor>> LocalProgram::Run(std::span<const Tensor> inputs) const {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Launcher> launcher, Prepare(types));
  return launcher->Run(inputs);
}

}  // namespace kiln
