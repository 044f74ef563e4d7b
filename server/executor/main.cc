// kiln-executor: runs one session's program for the server, and dies with the session.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "process/child_process.h"
#include "proto/program.pb.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/loaded_program.h"
#include "server/executor/order.pb.h"
#include "server/executor/shared_memory.h"
#include "tensor/target.h"
#include "tensor/tensor_proto.h"

namespace kiln {
namespace {

using executor::Order;
using executor::Report;

// The server sends Load first, and Launch only after a Prepare that succeeded.
class Runner {
 public:
  explicit Runner(SharedMemory& memory) : memory_(memory) {}

  absl::Status Obey(const Order& order, Report& report) {
    if (order.has_load()) return Load(order.load(), report);
    if (order.has_prepare()) return Prepare(order.prepare(), report);
    return Launch(order.launch(), report);
  }

 private:
  absl::Status Load(const Order::Load& load, Report& report) {
    v1::Program program;
    std::vector<v1::Kernel> kernels;
    bool parsed = program.ParseFromString(load.program());
    for (const std::string& kernel : load.kernels()) {
      parsed &= kernels.emplace_back().ParseFromString(kernel);
    }
    if (!parsed) return absl::DataLossError("the cached program is malformed");
    ABSL_ASSIGN_OR_RETURN(const Target target, ParseTarget(program.target()));
    if (!HostCanRun(target)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "this ", Name(HostTarget()), " executor cannot run a program for ", Name(target)));
    }
    UserNames names{{load.input_names().begin(), load.input_names().end()},
                    {load.symbol_names().begin(), load.symbol_names().end()}};
    ABSL_ASSIGN_OR_RETURN(program_,
                          LoadedProgram::Load(device_, program, kernels, std::move(names)));
    report.set_target(program.target());
    report.set_input_count(program.inputs_size());
    *report.mutable_updated_inputs() = program.updated_inputs();
    return absl::OkStatus();
  }

  absl::Status Prepare(const Order::Prepare& prepare, Report& report) {
    prepared_.reset();
    workspace_.reset();
    std::vector<TensorType> inputs;
    for (const v1::TensorType& type : prepare.inputs()) {
      ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), FromProto(type));
    }
    ABSL_ASSIGN_OR_RETURN(prepared_, program_.value().Prepare(inputs));
    for (const TensorType& type : prepared_->output_types()) ToProto(type, report.add_outputs());
    report.set_workspace_bytes(prepared_->workspace_bytes());
    return absl::OkStatus();
  }

  absl::Status Launch(const Order::Launch& launch, Report& report) {
    const size_t workspace_bytes = prepared_.value().workspace_bytes();
    if (!workspace_) {
      ABSL_ASSIGN_OR_RETURN(workspace_, device_.Allocate(workspace_bytes));
    }
    ABSL_RETURN_IF_ERROR(memory_.Grow(launch.shared_bytes()));
    std::vector<void*> buffers;
    for (const int64_t offset : launch.offsets()) buffers.push_back(memory_.data() + offset);

    std::vector<int64_t> nanos(launch.repeat());
    for (int64_t& elapsed : nanos) {
      const auto start = std::chrono::steady_clock::now();
      ABSL_RETURN_IF_ERROR(prepared_->Launch(buffers, {workspace_.get(), workspace_bytes}));
      ABSL_RETURN_IF_ERROR(device_.Synchronize());
      elapsed = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
    }
    std::ranges::sort(nanos);
    report.set_min_nanos(nanos.front());
    report.set_median_nanos(nanos[nanos.size() / 2]);
    report.set_max_nanos(nanos.back());
    return absl::OkStatus();
  }

  Device& device_ = CpuDevice();
  SharedMemory& memory_;
  std::optional<LoadedProgram> program_;
  std::optional<PreparedProgram> prepared_;
  std::shared_ptr<std::byte> workspace_;
};

// Returns when the server has gone.
absl::Status Serve(Channel& server) {
  // If the machine runs out of memory, a session should pay for it before the server does.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<SharedMemory> memory, SharedMemory::Receive(server));
  Runner runner(*memory);
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const std::string message, server.Receive());
    Order order;
    if (!order.ParseFromString(message)) return absl::DataLossError("a malformed order");
    Report report;
    const absl::Status status = runner.Obey(order, report);
    report.set_code(status.raw_code());
    report.set_message(status.message());
    ABSL_RETURN_IF_ERROR(server.Send(report.SerializeAsString()));
  }
}

}  // namespace
}  // namespace kiln

int main() { return absl::IsUnavailable(kiln::Serve(kiln::ConnectToParent())) ? 0 : 1; }
