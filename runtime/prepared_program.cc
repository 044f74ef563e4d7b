#include "runtime/prepared_program.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

absl::Status InKernel(const ProgramImage::Kernel& kernel, const absl::Status& status) {
  return {status.code(), absl::StrCat("kernel ", kernel.name, ": ", status.message())};
}

// A kernel at one set of sizes, which all launches with those sizes share.
struct Instance {
  const PreparedKernel* kernel = nullptr;
  std::vector<int64_t> buffer_bytes;
};

absl::StatusOr<std::unique_ptr<PreparedKernel>> Instantiate(const ProgramImage::Kernel& kernel,
                                                            std::span<const int64_t> symbols,
                                                            bool for_weight,
                                                            std::vector<int64_t>& buffer_bytes) {
  SizeEvaluator sizes(symbols);
  for (const TensorType& type : kernel.types) {
    buffer_bytes.push_back(sizes.Evaluate(type).bytes().constant());
  }
  ABSL_RETURN_IF_ERROR(sizes.status());
  return for_weight ? kernel.code->PrepareForWeight(symbols) : kernel.code->Prepare(symbols);
}

// Whether the input that the launch's kernel could pack is a constant.
bool PacksWeight(const ProgramImage& program, const ProgramImage::Launch& launch) {
  const int input = program.kernels[launch.kernel].code->packable_input();
  if (input < 0) return false;
  const size_t weight = launch.buffers[input] - program.caller_input_count();
  return weight < program.weights.size() && program.weights[weight].shared.has_value();
}

struct AddressRange {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  int buffer = 0;
};

}  // namespace

absl::StatusOr<PreparedProgram> PreparedProgram::Create(std::shared_ptr<const ProgramImage> program,
                                                        std::span<const TensorType> inputs) {
  const Signature& signature = program->signature;
  if (inputs.size() != program->caller_input_count()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the graph takes ", program->caller_input_count(), " inputs, not ", inputs.size()));
  }
  std::vector<TensorType> all(inputs.begin(), inputs.end());
  all.insert(all.end(), signature.inputs.begin() + inputs.size(), signature.inputs.end());
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> symbols, signature.Bind(all));
  PreparedProgram prepared;
  prepared.program_ = std::move(program);
  prepared.input_types_.assign(inputs.begin(), inputs.end());
  const absl::Status status = prepared.FixSizes(symbols);
  if (status.ok()) return prepared;
  return absl::Status(status.code(),
                      absl::StrCat(status.message(), signature.DescribeSymbols(symbols)));
}

absl::Status PreparedProgram::FixSizes(std::span<const int64_t> symbols) {
  const Signature& signature = program_->signature;
  SizeEvaluator sizes(symbols);
  for (const TensorType& type : signature.outputs) output_types_.push_back(sizes.Evaluate(type));
  for (const auto* types : {&input_types_, &output_types_}) {
    for (const TensorType& type : *types) {
      const DType scalar = type.dtype == DType::kComplex64 ? DType::kFloat32 : type.dtype;
      buffers_.push_back({type.bytes().constant(), ByteSize(scalar), types == &output_types_});
    }
  }
  for (const int input : signature.updated_inputs) {
    if (input < input_types_.size()) buffers_[input].written = true;
  }

  std::vector<LiveBuffer> live = sizes.Evaluate(program_->temporaries);
  ABSL_RETURN_IF_ERROR(sizes.status());
  ABSL_RETURN_IF_ERROR(PrepareCalls(sizes, live));

  // Each kernel's own workspace is a temporary that lives for one launch.
  const size_t temporary_count = live.size();
  for (int i = 0; i < calls_.size(); ++i)
    live.push_back({calls_[i].kernel->workspace_bytes(), i, i});
  ABSL_ASSIGN_OR_RETURN(Packing packing, PackByLiveness(live));
  for (int i = 0; i < calls_.size(); ++i) {
    calls_[i].workspace_offset = packing.offsets[temporary_count + i];
  }
  workspace_bytes_ = packing.bytes;
  buffers_.push_back({workspace_bytes_, kBufferAlignment, true});
  return PlaceArguments(packing.offsets);
}

absl::Status PreparedProgram::PrepareCalls(SizeEvaluator& sizes,
                                           std::span<const LiveBuffer> temporaries) {
  std::vector<int64_t> given_bytes;
  for (const auto* types : {&program_->signature.inputs, &program_->signature.outputs}) {
    for (const TensorType& type : *types) given_bytes.push_back(sizes.Value(type.bytes()));
  }
  for (const LiveBuffer& temporary : temporaries) given_bytes.push_back(temporary.bytes);

  absl::flat_hash_map<std::tuple<int, std::vector<int64_t>, bool>, Instance> instances;
  for (const ProgramImage::Launch& launch : program_->launches) {
    const ProgramImage::Kernel& kernel = program_->kernels[launch.kernel];
    const std::vector<int64_t> symbols = sizes.Sizes(launch.symbols);
    if (!sizes.status().ok()) return InKernel(kernel, sizes.status());
    const bool for_weight = PacksWeight(*program_, launch);
    Instance& instance = instances[{launch.kernel, symbols, for_weight}];
    if (instance.kernel == nullptr) {
      auto prepared = Instantiate(kernel, symbols, for_weight, instance.buffer_bytes);
      if (!prepared.ok()) return InKernel(kernel, prepared.status());
      instance.kernel = kernels_.emplace_back(*std::move(prepared)).get();
    }
    for (size_t i = 0; i < launch.buffers.size(); ++i) {
      const int64_t bytes = given_bytes[launch.buffers[i]];
      if (bytes >= instance.buffer_bytes[i]) continue;
      return InKernel(kernel, absl::InvalidArgumentError(
                                  absl::StrCat("buffer ", i, " needs ", instance.buffer_bytes[i],
                                               " bytes, but the program gives it ", bytes)));
    }
    calls_.push_back({instance.kernel});
  }
  return absl::OkStatus();
}

absl::StatusOr<const std::byte*> PreparedProgram::HoldWeight(
    int index, std::shared_ptr<const PackedLayout> layout) {
  const auto& [shared, memory] = program_->weights[index];
  if (!shared) return memory.get();
  ABSL_ASSIGN_OR_RETURN(Tensor form, layout ? shared->Packed(layout) : shared->Dense());
  return held_weights_.emplace_back(std::move(form)).data();
}

absl::Status PreparedProgram::PlaceArguments(std::span<const int64_t> temporary_offsets) {
  const int weights = input_types_.size(), outputs = program_->signature.inputs.size();
  const int temporaries = outputs + output_types_.size();
  const int workspace = buffers_.size() - 1, null = workspace + 1;
  for (size_t i = 0; i < calls_.size(); ++i) {
    const ProgramImage::Launch& launch = program_->launches[i];
    const int packable = program_->kernels[launch.kernel].code->packable_input();
    std::vector<Address>& arguments = calls_[i].arguments;
    for (const int buffer : launch.buffers) {
      if (buffer >= temporaries) {
        arguments.emplace_back(workspace, temporary_offsets[buffer - temporaries]);
      } else if (buffer >= outputs) {
        arguments.push_back({buffer - outputs + weights});
      } else if (buffer >= weights) {
        const auto layout =
            arguments.size() == packable ? calls_[i].kernel->packed_layout() : nullptr;
        ABSL_ASSIGN_OR_RETURN(const std::byte* address, HoldWeight(buffer - weights, layout));
        arguments.push_back({null, reinterpret_cast<uintptr_t>(address)});
      } else {
        arguments.push_back({buffer});
      }
    }
  }
  return absl::OkStatus();
}

std::string PreparedProgram::DescribeBuffer(int buffer) const {
  const int skipped = buffer < input_types_.size() ? 0 : program_->weights.size();
  return program_->signature.DescribeBuffer(buffer + skipped);
}

absl::Status PreparedProgram::CheckBuffers(std::span<void* const> buffers,
                                           std::span<std::byte> workspace) const {
  if (buffers.size() + 1 != buffers_.size()) {
    return absl::InvalidArgumentError(absl::StrCat("the program has ", buffers_.size() - 1,
                                                   " inputs and outputs, not ", buffers.size()));
  }
  if (workspace.size() != workspace_bytes_) {
    return absl::InvalidArgumentError(absl::StrCat("the workspace has ", workspace.size(),
                                                   " bytes, but the launch needs exactly ",
                                                   workspace_bytes_));
  }

  // Kept between launches, so that only a thread's first one allocates.
  thread_local std::vector<AddressRange> storage;
  std::vector<AddressRange>& ranges = storage;
  ranges.clear();
  for (int i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].bytes == 0) continue;
    const auto begin =
        reinterpret_cast<uintptr_t>(i < buffers.size() ? buffers[i] : workspace.data());
    if (begin == 0 || (begin & (buffers_[i].alignment - 1)) != 0) {
      return absl::InvalidArgumentError(absl::StrCat(DescribeBuffer(i),
                                                     " needs an address that is aligned to ",
                                                     buffers_[i].alignment, " bytes and not null"));
    }
    ranges.push_back({begin, begin + buffers_[i].bytes, i});
  }

  std::ranges::sort(ranges, {}, &AddressRange::begin);
  // The range that reaches furthest. If any earlier range clashes with the next, this one does.
  AddressRange furthest;
  for (const AddressRange& range : ranges) {
    if (range.begin < furthest.end &&
        (buffers_[range.buffer].written || buffers_[furthest.buffer].written)) {
      const auto [first, second] = std::minmax(furthest.buffer, range.buffer);
      return absl::InvalidArgumentError(absl::StrCat(DescribeBuffer(first), " overlaps ",
                                                     DescribeBuffer(second),
                                                     ", and the program writes one of them"));
    }
    if (range.end > furthest.end) furthest = range;
  }
  return absl::OkStatus();
}

absl::Status PreparedProgram::Launch(std::span<void* const> buffers,
                                     std::span<std::byte> workspace) const {
  ABSL_RETURN_IF_ERROR(CheckBuffers(buffers, workspace));
  const absl::MutexLockMaybe lock(program_->state_mutex.get());
  for (const int placeholder : program_->placeholders) {
    const int output = placeholder - program_->weights.size();
    ABSL_RETURN_IF_ERROR(program_->device->Zero(buffers[output], buffers_[output].bytes));
  }
  thread_local std::vector<void*> storage;
  std::vector<void*>& arguments = storage;
  for (size_t i = 0; i < calls_.size(); ++i) {
    arguments.clear();
    for (const auto& [base, offset] : calls_[i].arguments) {
      void* start = base < buffers.size()    ? buffers[base]
                    : base == buffers.size() ? workspace.data()
                                             : nullptr;
      arguments.push_back(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(start) + offset));
    }
    const absl::Status status =
        calls_[i].kernel->Launch(arguments, workspace.data() + calls_[i].workspace_offset);
    if (!status.ok()) return InKernel(program_->kernels[program_->launches[i].kernel], status);
  }
  return absl::OkStatus();
}

}  // namespace kiln
