#include "runtime/loaded_program.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "proto/program.pb.h"

namespace kiln {
namespace {

template <typename Range>
bool AllBelow(const Range& indices, size_t limit) {
  return std::ranges::all_of(indices, [limit](size_t index) { return index < limit; });
}

Signature ReadSignature(const v1::Program& program, UserNames names, SizeParser& parser) {
  Signature signature{
      .inputs = parser.ParseAll(program.inputs()),
      .outputs = parser.ParseAll(program.outputs()),
      .updated_inputs = {program.updated_inputs().begin(), program.updated_inputs().end()},
      .names = std::move(names)};
  parser.Require(AllBelow(signature.updated_inputs, signature.inputs.size()),
                 "the program updates an input that it lacks");
  for (const v1::Graph::Constraint& constraint : program.constraints()) {
    signature.constraints.emplace_back(parser.Parse(constraint.left()),
                                       parser.Parse(constraint.right()));
  }
  return signature;
}

// Also finds the placeholders.
absl::Status ReadLaunches(const v1::Program& program, std::span<const v1::Kernel> kernels,
                          SizeParser& parser, ProgramImage& loaded) {
  const int outputs_end = program.inputs_size() + program.outputs_size();
  std::vector<bool> written(outputs_end + program.temporaries_size());
  for (const v1::Launch& launch : program.launches()) {
    parser.Require(static_cast<size_t>(launch.kernel()) < kernels.size(), "a launch has no kernel");
    ABSL_RETURN_IF_ERROR(parser.status());
    const v1::Kernel& kernel = kernels[launch.kernel()];
    parser.Require(launch.buffers_size() == kernel.inputs_size() + kernel.outputs_size() &&
                       launch.symbols_size() == kernel.symbol_count() &&
                       AllBelow(launch.buffers(), written.size()),
                   "a launch does not fit its kernel");
    loaded.launches.push_back({launch.kernel(),
                               {launch.buffers().begin(), launch.buffers().end()},
                               parser.ParseAll(launch.symbols())});
    ABSL_RETURN_IF_ERROR(parser.status());
    for (int i = kernel.inputs_size(); i < launch.buffers_size(); ++i) {
      written[launch.buffers(i)] = true;
    }
  }
  for (int buffer = program.inputs_size(); buffer < outputs_end; ++buffer) {
    if (!written[buffer]) loaded.placeholders.push_back(buffer);
  }
  return parser.status();
}

// `tensors` are the inputs, then the outputs.
absl::Status LaunchOnCopies(const ProgramImage& program, const PreparedProgram& prepared,
                            std::span<const Tensor> tensors, std::span<std::byte> workspace) {
  Device& device = *program.device;
  const size_t input_count = program.signature.inputs.size();
  std::vector<std::shared_ptr<std::byte>> copies;
  std::vector<void*> buffers;
  for (const Tensor& tensor : tensors) {
    ABSL_ASSIGN_OR_RETURN(copies.emplace_back(), device.Allocate(tensor.byte_size()));
    buffers.push_back(copies.back().get());
    if (buffers.size() > input_count) continue;
    ABSL_RETURN_IF_ERROR(device.CopyToDevice(buffers.back(), tensor.data(), tensor.byte_size()));
  }
  ABSL_RETURN_IF_ERROR(prepared.Launch(buffers, workspace));
  std::vector<int> written = program.signature.updated_inputs;
  for (size_t i = input_count; i < tensors.size(); ++i) written.push_back(i);
  for (const int i : written) {
    ABSL_RETURN_IF_ERROR(device.CopyToHost(tensors[i].data(), buffers[i], tensors[i].byte_size()));
  }
  return absl::OkStatus();
}

absl::Status LaunchInPlace(const PreparedProgram& prepared, std::span<const Tensor> tensors,
                           std::span<std::byte> workspace) {
  std::vector<void*> buffers;
  for (const Tensor& tensor : tensors) buffers.push_back(tensor.data());
  return prepared.Launch(buffers, workspace);
}

}  // namespace

absl::StatusOr<LoadedProgram> LoadedProgram::Load(Device& device, const v1::Program& program,
                                                  std::span<const v1::Kernel> kernels,
                                                  UserNames names) {
  SizeParser parser;
  parser.Require(kernels.size() == program.kernels_size(), "the kernels are not the program's");
  auto loaded = std::make_shared<ProgramImage>();
  loaded->device = &device;
  loaded->signature = ReadSignature(program, std::move(names), parser);
  loaded->temporaries = parser.ParseAll(program.temporaries());
  ABSL_RETURN_IF_ERROR(ReadLaunches(program, kernels, parser, *loaded));

  ABSL_ASSIGN_OR_RETURN(std::vector<std::unique_ptr<LoadedKernel>> code, device.Load(kernels));
  for (size_t i = 0; i < kernels.size(); ++i) {
    std::vector<TensorType> types = parser.ParseAll(kernels[i].inputs());
    for (const v1::TensorType& type : kernels[i].outputs()) types.push_back(parser.Parse(type));
    loaded->kernels.push_back({program.kernels(i).name(), std::move(code[i]), std::move(types)});
  }
  ABSL_RETURN_IF_ERROR(parser.status());
  return LoadedProgram(std::move(loaded));
}

const Signature& LoadedProgram::signature() const { return program_->signature; }

absl::StatusOr<PreparedProgram> LoadedProgram::Prepare(std::span<const TensorType> inputs) const {
  return PreparedProgram::Create(program_, inputs);
}

absl::StatusOr<std::vector<Tensor>> LoadedProgram::Run(std::span<const Tensor> inputs) const {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  ABSL_ASSIGN_OR_RETURN(const PreparedProgram prepared, Prepare(types));
  std::vector<Tensor> tensors(inputs.begin(), inputs.end());
  for (const TensorType& type : prepared.output_types()) {
    ABSL_ASSIGN_OR_RETURN(tensors.emplace_back(), Tensor::Allocate(type));
  }
  Device& device = *program_->device;
  const size_t bytes = prepared.workspace_bytes();
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory, device.Allocate(bytes));
  const std::span<std::byte> workspace(memory.get(), bytes);
  absl::Status status = device.addresses_host_memory()
                            ? LaunchInPlace(prepared, tensors, workspace)
                            : LaunchOnCopies(*program_, prepared, tensors, workspace);
  status.Update(device.Synchronize());
  ABSL_RETURN_IF_ERROR(status);
  tensors.erase(tensors.begin(), tensors.begin() + inputs.size());
  return tensors;
}

}  // namespace kiln
