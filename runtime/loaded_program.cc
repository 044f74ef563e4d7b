#include "runtime/loaded_program.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "proto/program.pb.h"
#include "runtime/launcher.h"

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

absl::Status BindWeights(std::span<const Weight> weights, ProgramImage& loaded) {
  Device& device = *loaded.device;
  const Signature& signature = loaded.signature;
  if (weights.size() > signature.inputs.size()) {
    return absl::InvalidArgumentError("there are more weights than inputs");
  }
  std::vector<bool> updated(signature.inputs.size());
  for (const int input : signature.updated_inputs) updated[input] = true;

  int input = signature.inputs.size() - weights.size();
  for (const Weight& weight : weights) {
    if (weight.type() != signature.inputs[input]) {
      return absl::InvalidArgumentError(absl::StrCat(
          signature.DescribeBuffer(input), " cannot take a ", weight.type().ToString(), " weight"));
    }
    const bool is_state = updated[input++];
    if (is_state && !loaded.state_mutex) loaded.state_mutex = std::make_unique<absl::Mutex>();
    if (!is_state && device.addresses_host_memory()) {
      loaded.weights.push_back({.shared = weight});
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(const Tensor value, weight.Dense());
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> memory, device.Allocate(value.byte_size()));
    ABSL_RETURN_IF_ERROR(device.CopyToDevice(memory.get(), value.data(), value.byte_size()));
    ABSL_RETURN_IF_ERROR(device.Synchronize());
    loaded.weights.push_back({.memory = std::move(memory)});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LoadedProgram> LoadedProgram::Load(Device& device, const v1::Program& program,
                                                  std::span<const v1::Kernel> kernels,
                                                  UserNames names,
                                                  std::span<const Weight> weights) {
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
  ABSL_RETURN_IF_ERROR(BindWeights(weights, *loaded));
  return LoadedProgram(std::move(loaded));
}

const Signature& LoadedProgram::signature() const { return program_->signature; }

bool LoadedProgram::could_pack() const {
  return std::ranges::any_of(program_->kernels, [](const ProgramImage::Kernel& kernel) {
    return kernel.code->packable_input() >= 0;
  });
}

absl::StatusOr<PreparedProgram> LoadedProgram::Prepare(std::span<const TensorType> inputs) const {
  return PreparedProgram::Create(program_, inputs);
}

absl::StatusOr<std::vector<Tensor>> LoadedProgram::Run(std::span<const Tensor> inputs) const {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  ABSL_ASSIGN_OR_RETURN(PreparedProgram prepared, Prepare(types));
  return Launcher(std::move(prepared)).Run(inputs);
}

absl::StatusOr<Tensor> LoadedProgram::ReadWeight(int index) const {
  if (static_cast<size_t>(index) >= program_->weights.size()) {
    return absl::InvalidArgumentError(absl::StrCat("there is no weight ", index));
  }
  const auto& [shared, memory] = program_->weights[index];
  if (shared) return shared->Copy();
  const TensorType& type = signature().inputs[program_->caller_input_count() + index];
  ABSL_ASSIGN_OR_RETURN(Tensor value, Tensor::Allocate(type));
  const absl::MutexLockMaybe lock(program_->state_mutex.get());
  ABSL_RETURN_IF_ERROR(program_->device->CopyToHost(value.data(), memory.get(), value.byte_size()));
  ABSL_RETURN_IF_ERROR(program_->device->Synchronize());
  return value;
}

}  // namespace kiln
