#include "server/executor/packed_program.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"

namespace kiln {

std::optional<PackedProgram> PackedProgram::IfItPays(const LoadedProgram& plain, int weight_count,
                                                     Loader load) {
  const Signature& signature = plain.signature();
  if (weight_count <= 0 || weight_count > signature.inputs.size() || !plain.could_pack()) return {};
  PackedProgram packed;
  packed.load_ = std::move(load);
  packed.first_weight_ = signature.inputs.size() - weight_count;
  for (const int input : signature.updated_inputs) {
    if (input >= packed.first_weight_) return {};
  }
  Dim bytes = 0;
  for (const TensorType& type : std::span(signature.inputs).last(weight_count)) {
    bytes = bytes + type.bytes();
  }
  if (!bytes.is_constant() || bytes.constant() > kMaxBufferBytes) return {};
  packed.weight_bytes_ = bytes.constant();
  return packed;
}

void PackedProgram::NoteUpload(int input) {
  if (input < first_weight_) return;
  prepared_.reset();
  program_.reset();
}

absl::StatusOr<const PreparedProgram*> PackedProgram::Prepare(std::span<const TensorType> inputs,
                                                              std::vector<void*>& buffers) {
  if (!program_) {
    std::vector<Weight> weights;
    for (size_t i = first_weight_; i < inputs.size(); ++i) {
      const Tensor upload(inputs[i],
                          {std::shared_ptr<void>(), static_cast<std::byte*>(buffers[i])});
      ABSL_ASSIGN_OR_RETURN(Tensor copy, upload.Clone());
      weights.emplace_back(std::move(copy));
    }
    ABSL_ASSIGN_OR_RETURN(program_, load_(weights));
  }
  buffers.erase(buffers.begin() + first_weight_, buffers.begin() + inputs.size());
  inputs = inputs.first(first_weight_);
  if (!prepared_ || !std::ranges::equal(prepared_->input_types(), inputs)) {
    ABSL_ASSIGN_OR_RETURN(prepared_, program_->Prepare(inputs));
  }
  return &*prepared_;
}

}  // namespace kiln
