// The C++ client and the in-process runtime behind a C interface, for candidates/kiln.py. It holds
// one workload at a time. Each function returns null, or an error that lasts until the next call.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "client/client.h"
#include "compiler/ir/text.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/loaded_program.h"

namespace kiln {
namespace {

class Bridge {
 public:
  absl::Status Connect(const char* server_program, const char* cache_dir) {
    Connection::Options options = {.cache_dir = cache_dir, .server_program = server_program};
    ABSL_ASSIGN_OR_RETURN(client_, Client::Connect(options));
    return absl::OkStatus();
  }

  void Disconnect() { client_.reset(); }

  absl::Status Parse(const char* text) {
    compiled_ = {};
    ABSL_ASSIGN_OR_RETURN(model_.graph, ParseGraph(text));
    return absl::OkStatus();
  }

  // Ends with the code in this process.
  absl::Status Compile() {
    ABSL_ASSIGN_OR_RETURN(compiled_,
                          client_->Compile(std::exchange(model_, {}), {.parts = {.code = true}}));
    for (const CompiledKernel& kernel : compiled_.kernels) {
      if (kernel.cache != CacheOutcome::kMiss) {
        return absl::FailedPreconditionError("a compile that should be cold met the cache");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Prepare(std::span<void* const> buffers) {
    std::vector<v1::Kernel> kernels;
    for (const CompiledKernel& kernel : compiled_.kernels) kernels.push_back(*kernel.code);
    ABSL_ASSIGN_OR_RETURN(const LoadedProgram loaded,
                          LoadedProgram::Load(CpuDevice(), *compiled_.program, kernels));
    const Graph& graph = compiled_.model.graph;
    std::vector<TensorType> types;
    for (NodeId id = 0; id < graph.input_count; ++id) types.push_back(graph[id].type.tensor);
    ABSL_ASSIGN_OR_RETURN(prepared_, loaded.Prepare(types));
    ABSL_ASSIGN_OR_RETURN(workspace_, CpuDevice().Allocate(prepared_->workspace_bytes()));
    buffers_.assign(buffers.begin(), buffers.end());
    return absl::OkStatus();
  }

  absl::Status Launch() const {
    return prepared_->Launch(buffers_, std::span(workspace_.get(), prepared_->workspace_bytes()));
  }

 private:
  std::unique_ptr<Client> client_;
  Model model_;
  CompiledProgram compiled_;
  std::optional<PreparedProgram> prepared_;
  std::shared_ptr<std::byte> workspace_;
  std::vector<void*> buffers_;
};

Bridge& bridge = *new Bridge;

const char* ErrorOf(const absl::Status& status) {
  if (status.ok()) return nullptr;
  static std::string& message = *new std::string;
  message = status.ToString();
  return message.c_str();
}

}  // namespace

extern "C" {

const char* KilnConnect(const char* server_program, const char* cache_dir) {
  return ErrorOf(bridge.Connect(server_program, cache_dir));
}
const char* KilnDisconnect() {
  bridge.Disconnect();
  return nullptr;
}
const char* KilnParse(const char* text) { return ErrorOf(bridge.Parse(text)); }
const char* KilnCompile() { return ErrorOf(bridge.Compile()); }
const char* KilnPrepare(void* const* buffers, int count) {
  return ErrorOf(bridge.Prepare(std::span(buffers, count)));
}
const char* KilnLaunch() { return ErrorOf(bridge.Launch()); }

}  // extern "C"
}  // namespace kiln
