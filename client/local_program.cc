#include "client/local_program.h"

#include <algorithm>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/user_names.h"
#include "proto/program.pb.h"

namespace kiln {
namespace {

absl::StatusOr<std::vector<CompiledKernel>> KernelsWithCode(Client& client,
                                                            const CompiledProgram& program) {
  if (std::ranges::all_of(program.kernels, [](auto& kernel) { return kernel.code != nullptr; })) {
    return program.kernels;
  }
  std::vector<std::string> keys;
  for (const CompiledKernel& kernel : program.kernels) keys.push_back(kernel.key);
  return client.GetKernels(keys, {.code = true});
}

}  // namespace

absl::StatusOr<LocalProgram> LocalProgram::Load(Client& client, const CompiledProgram& program,
                                                Device& device) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<CompiledKernel> fetched,
                        KernelsWithCode(client, program));
  std::vector<v1::Kernel> kernels;
  for (const CompiledKernel& kernel : fetched) {
    if (kernel.code == nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat("this machine cannot run a program for ", program.program->target()));
    }
    kernels.push_back(*kernel.code);
  }
  ABSL_ASSIGN_OR_RETURN(LoadedProgram loaded, LoadedProgram::Load(device, *program.program, kernels,
                                                                  UserNamesOf(program)));
  return LocalProgram(std::move(loaded), program.model.weights);
}

absl::StatusOr<std::vector<Tensor>> LocalProgram::Run(std::span<const Tensor> inputs) const {
  const size_t expected = loaded_.signature().inputs.size() - constants_.size();
  if (inputs.size() != expected) {
    return absl::InvalidArgumentError(
        absl::StrCat("the graph takes ", expected, " inputs, not ", inputs.size()));
  }
  std::vector<Tensor> all(inputs.begin(), inputs.end());
  all.insert(all.end(), constants_.begin(), constants_.end());
  return loaded_.Run(all);
}

}  // namespace kiln
