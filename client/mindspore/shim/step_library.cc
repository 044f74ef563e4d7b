#include "client/mindspore/shim/step_library.h"

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/status_macros.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/cpu_device.h"

namespace kiln::mindspore {
namespace {

absl::StatusOr<std::unique_ptr<PreparedKernel>> LoadAndPrepare(const char* data, int64_t bytes) {
  v1::Kernel kernel;
  if (!kernel.ParseFromArray(data, bytes)) return absl::DataLossError("a step is damaged");
  ABSL_ASSIGN_OR_RETURN(const auto loaded, CpuDevice().Load({&kernel, 1}));
  return loaded.front()->Prepare({});
}

void Check(const absl::Status& status, StepLibrary::Fail fail) {
  if (!status.ok()) fail(std::string(status.message()).c_str());
}

StepLibrary::Call Prepare(const char* kernel, int64_t bytes, StepLibrary::Fail fail) {
  absl::StatusOr<std::unique_ptr<PreparedKernel>> prepared = LoadAndPrepare(kernel, bytes);
  Check(prepared.status(), fail);
  const int64_t scratch_bytes = (*prepared)->workspace_bytes();
  return {prepared->release(), scratch_bytes};
}

void Run(const StepLibrary::Call& call, void* const* buffers, int64_t count, void* scratch,
         StepLibrary::Fail fail) {
  const auto* kernel = static_cast<const PreparedKernel*>(call.kernel);
  Check(kernel->Launch({buffers, buffers + count}, static_cast<std::byte*>(scratch)), fail);
}

}  // namespace

extern "C" const StepLibrary kiln_step_library = {Prepare, Run};  // NOLINT(*-identifier-naming)

}  // namespace kiln::mindspore
