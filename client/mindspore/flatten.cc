#include "client/mindspore/flatten.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "client/mindspore/shim/image.h"
#include "proto/program.pb.h"
#include "runtime/arena.h"
#include "runtime/sizes.h"
#include "runtime/stepped_kernel.h"
#include "tensor/kernel_abi.h"

namespace kiln::mindspore {
namespace {

constexpr int64_t kCodeAlignment = 4096;

// A kernel of that one step, which takes the original's temporaries as further outputs.
std::string LibraryCall(const v1::Kernel& kernel, const v1::Step& step) {
  v1::Kernel call;
  call.set_target(kernel.target());
  call.set_abi_version(kernel.abi_version());
  *call.mutable_inputs() = kernel.inputs();
  *call.mutable_outputs() = kernel.outputs();
  for (int i = 0; i < kernel.temporaries_size(); ++i) call.add_outputs();
  *call.add_steps() = step;
  return call.SerializeAsString();
}

class Flattener {
 public:
  explicit Flattener(const CompiledProgram& compiled)
      : compiled_(compiled), program_(*compiled.program) {}

  absl::StatusOr<std::string> Run(std::string_view name) && {
    ABSL_RETURN_IF_ERROR(PlaceBuffers());
    for (const v1::Launch& launch : program_.launches()) ABSL_RETURN_IF_ERROR(AddLaunch(launch));
    ABSL_RETURN_IF_ERROR(parser_.status());
    ABSL_RETURN_IF_ERROR(sizes_.status());
    const Image image = {Append<char>(name), Append<Argument>(arguments_), Append<Step>(steps_),
                         workspace_bytes_};
    std::memcpy(bytes_.data(), &image, sizeof(image));
    return std::move(bytes_);
  }

 private:
  template <typename T>
  Table<T> Append(std::span<const T> values, int64_t alignment = alignof(T)) {
    const int64_t offset = AlignUp(bytes_.size(), alignment);
    bytes_.resize(offset);
    bytes_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    return {offset, std::ssize(values)};
  }

  absl::Status AddArgument(const v1::TensorType& declared) {
    const TensorType type = parser_.Parse(declared);
    if (!type.bytes().is_constant()) {
      return absl::UnimplementedError("MindSpore cannot launch a kernel with unknown sizes");
    }
    buffers_.push_back({std::ssize(arguments_)});
    arguments_.push_back({type.bytes().constant()});
    return absl::OkStatus();
  }

  // Places them in the workspace, from `start` on, and gives where they end.
  absl::StatusOr<int64_t> AddTemporaries(
      const google::protobuf::RepeatedPtrField<v1::Temporary>& temporaries, int64_t start,
      std::vector<Address>& buffers) {
    ABSL_ASSIGN_OR_RETURN(const Packing packing,
                          PackByLiveness(sizes_.Evaluate(parser_.ParseAll(temporaries))));
    for (const int64_t offset : packing.offsets) {
      buffers.push_back({Address::kWorkspace, start + offset});
    }
    const int64_t end = start + AlignUp(packing.bytes);
    workspace_bytes_ = std::max(workspace_bytes_, end);
    return end;
  }

  absl::Status PlaceBuffers() {
    const Model& model = compiled_.model;
    parser_.Require(program_.inputs_size() == model.graph.input_count, "the inputs are not ours");
    ABSL_RETURN_IF_ERROR(parser_.status());
    for (int i = 0; i < model.user_input_count(); ++i) {
      ABSL_RETURN_IF_ERROR(AddArgument(program_.inputs(i)));
    }
    for (const Weight& weight : model.weights) {
      ABSL_ASSIGN_OR_RETURN(const Tensor value, weight.Dense());
      const std::span<const std::byte> data(value.data(), value.byte_size());
      buffers_.push_back({Address::kImage, Append(data, kBufferAlignment).offset});
    }
    for (const v1::TensorType& type : program_.outputs()) ABSL_RETURN_IF_ERROR(AddArgument(type));
    ABSL_ASSIGN_OR_RETURN(kernels_start_, AddTemporaries(program_.temporaries(), 0, buffers_));
    for (const int input : program_.updated_inputs()) MarkWritten(Find(input));
    return absl::OkStatus();
  }

  Address Find(size_t buffer) {
    parser_.Require(buffer < buffers_.size(), "the program lacks a buffer that it uses");
    return buffer < buffers_.size() ? buffers_[buffer] : Address{Address::kWorkspace};
  }

  void MarkWritten(Address address) {
    if (address.base >= 0) arguments_[address.base].written = true;
  }

  absl::Status AddLaunch(const v1::Launch& launch) {
    const size_t index = launch.kernel();
    parser_.Require(index < compiled_.kernels.size() && compiled_.kernels[index].code,
                    "a launch has no kernel");
    ABSL_RETURN_IF_ERROR(parser_.status());
    const v1::Kernel& kernel = *compiled_.kernels[index].code;
    ABSL_RETURN_IF_ERROR(CheckAbiVersion(kernel, kKernelAbiVersion));

    std::vector<Address> addresses;
    for (const int buffer : launch.buffers()) {
      addresses.push_back(Find(buffer));
      if (addresses.size() > kernel.inputs_size()) MarkWritten(addresses.back());
    }
    ABSL_RETURN_IF_ERROR(AddTemporaries(kernel.temporaries(), kernels_start_, addresses).status());
    const Table<Address> buffers = Append<Address>(addresses);
    const int64_t code = Append<char>(kernel.code(), kCodeAlignment).offset;
    for (const v1::Step& step : kernel.steps()) {
      steps_.push_back(step.has_loop_nest()
                           ? LoopNest(step.loop_nest(), buffers, code)
                           : Step{buffers, Append<char>(LibraryCall(kernel, step))});
    }
    return absl::OkStatus();
  }

  Step LoopNest(const v1::LoopNestStep& nest, Table<Address> buffers, int64_t code) {
    return {.buffers = buffers,
            .entry = code + nest.entry(),
            .items = sizes_.Size(parser_.Parse(nest.items())),
            .cycles = sizes_.Value(parser_.Parse(nest.cycles())),
            .scratch_bytes = AlignUp(sizes_.Size(parser_.Parse(nest.scratch_bytes()))),
            .arguments = Append<int64_t>(sizes_.Values(parser_.ParseAll(nest.arguments())))};
  }

  const CompiledProgram& compiled_;
  const v1::Program& program_;
  SizeParser parser_;
  SizeEvaluator sizes_{{}};

  std::string bytes_ = std::string(sizeof(Image), '\0');
  std::vector<Argument> arguments_;
  // Where each of the program's buffers is.
  std::vector<Address> buffers_;
  std::vector<Step> steps_;
  // The program's temporaries come first, and each kernel's in turn use what follows.
  int64_t kernels_start_ = 0;
  int64_t workspace_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::string> Flatten(std::string_view name, const CompiledProgram& compiled) {
  return Flattener(compiled).Run(name);
}

}  // namespace kiln::mindspore
