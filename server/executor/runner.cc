#include "server/executor/runner.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "proto/program.pb.h"
#include "tensor/target.h"
#include "tensor/tensor_proto.h"

namespace kiln {

using executor::Order;
using executor::Report;

absl::Status Runner::Load(const Order::Load& load, Report& report) {
  v1::Program program;
  std::vector<v1::Kernel> kernels;
  bool parsed = program.ParseFromString(load.program());
  for (const std::string& kernel : load.kernels()) {
    parsed &= kernels.emplace_back().ParseFromString(kernel);
  }
  if (!parsed) return absl::DataLossError("the cached program is malformed");
  ABSL_ASSIGN_OR_RETURN(const Target target, ParseTarget(program.target()));
  if (!load.has_card() && !HostCanRun(target)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "this ", Name(HostTarget()), " executor cannot run a program for ", Name(target)));
  }
  UserNames names{{load.input_names().begin(), load.input_names().end()},
                  {load.symbol_names().begin(), load.symbol_names().end()}};
  ABSL_ASSIGN_OR_RETURN(program_, LoadedProgram::Load(device_, program, kernels, names));
  copies_.resize(program.inputs_size() + program.outputs_size());
  report.set_target(program.target());
  report.set_input_count(program.inputs_size());
  *report.mutable_updated_inputs() = program.updated_inputs();
  packed_ = PackedProgram::IfItPays(
      *program_, load.weight_count(),
      [this, program = std::move(program), kernels = std::move(kernels),
       names = std::move(names)](std::span<const Weight> weights) {
        return LoadedProgram::Load(device_, program, kernels, names, weights);
      });
  return absl::OkStatus();
}

absl::Status Runner::Prepare(const Order::Prepare& prepare, Report& report) {
  prepared_.reset();
  workspace_.reset();
  std::fill(copies_.begin() + program_.value().signature().inputs.size(), copies_.end(), Copy());
  std::vector<TensorType> inputs;
  for (const v1::TensorType& type : prepare.inputs()) {
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), FromProto(type));
  }
  ABSL_ASSIGN_OR_RETURN(prepared_, program_->Prepare(inputs));
  for (const TensorType& type : prepared_->output_types()) ToProto(type, report.add_outputs());
  report.set_workspace_bytes(prepared_->workspace_bytes() +
                             (packed_ ? packed_->weight_bytes() : 0));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<void*>> Runner::PlaceBuffers(const Order::Launch& launch) {
  ABSL_RETURN_IF_ERROR(memory_.Grow(launch.shared_bytes()));
  std::vector<void*> buffers;
  for (const int64_t offset : launch.offsets()) buffers.push_back(memory_.data() + offset);
  if (device_.addresses_host_memory()) return buffers;

  // All that has the wrong size goes before anything new comes.
  auto copy = copies_.begin();
  for (const auto* types : {&prepared_->input_types(), &prepared_->output_types()}) {
    for (const TensorType& type : *types) {
      if (const int64_t bytes = type.bytes().constant(); copy->bytes != bytes) *copy = {bytes};
      ++copy;
    }
  }
  for (auto& [bytes, memory] : copies_) {
    if (memory != nullptr) continue;
    ABSL_ASSIGN_OR_RETURN(memory, device_.Allocate(bytes));
  }
  for (const int input : launch.changed_inputs()) {
    const auto& [bytes, memory] = copies_[input];
    ABSL_RETURN_IF_ERROR(device_.CopyToDevice(memory.get(), buffers[input], bytes));
  }
  for (size_t i = 0; i < copies_.size(); ++i) buffers[i] = copies_[i].memory.get();
  return buffers;
}

absl::Status Runner::Download(const Order::Launch& launch) {
  if (device_.addresses_host_memory()) return absl::OkStatus();
  for (const int buffer : launch.downloads()) {
    const auto& [bytes, memory] = copies_[buffer];
    ABSL_RETURN_IF_ERROR(
        device_.CopyToHost(memory_.data() + launch.offsets(buffer), memory.get(), bytes));
  }
  return absl::OkStatus();
}

absl::Status Runner::Read(const Order::Read& read) {
  const auto& [bytes, memory] = copies_[read.input()];
  ABSL_RETURN_IF_ERROR(device_.CopyToHost(memory_.data() + read.offset(), memory.get(), bytes));
  return device_.Synchronize();
}

absl::Status Runner::Launch(const Order::Launch& launch, Report& report) {
  const PreparedProgram* prepared = &prepared_.value();
  ABSL_ASSIGN_OR_RETURN(std::vector<void*> buffers, PlaceBuffers(launch));
  if (packed_) {
    for (const int input : launch.changed_inputs()) packed_->NoteUpload(input);
    ABSL_ASSIGN_OR_RETURN(prepared, packed_->Prepare(prepared_->input_types(), buffers));
  }
  const size_t workspace_bytes = prepared->workspace_bytes();
  if (!workspace_) {
    ABSL_ASSIGN_OR_RETURN(workspace_, device_.Allocate(workspace_bytes));
  }
  // Launches are timed without the transfers.
  ABSL_RETURN_IF_ERROR(device_.Synchronize());

  std::vector<int64_t> nanos(launch.repeat());
  for (int64_t& elapsed : nanos) {
    const auto start = std::chrono::steady_clock::now();
    ABSL_RETURN_IF_ERROR(prepared->Launch(buffers, {workspace_.get(), workspace_bytes}));
    ABSL_RETURN_IF_ERROR(device_.Synchronize());
    elapsed = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(nanos);
  report.set_min_nanos(nanos.front());
  report.set_median_nanos(nanos[nanos.size() / 2]);
  report.set_max_nanos(nanos.back());
  return Download(launch);
}

}  // namespace kiln
