#include "server/executor/tensor_store.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "process/byte_size.h"

namespace kiln {

absl::Status MemoryBudget::CheckLimit(std::string_view what, int64_t bytes) const {
  return bytes <= limit_ ? absl::OkStatus() : Refuse(what, bytes, 0);
}

absl::Status MemoryBudget::Take(std::string_view what, int64_t bytes) {
  int64_t used = used_;
  while (bytes <= limit_ - used) {
    if (used_.compare_exchange_weak(used, used + bytes)) return absl::OkStatus();
  }
  return Refuse(what, bytes, used);
}

absl::Status MemoryBudget::Refuse(std::string_view what, int64_t bytes, int64_t used) const {
  return absl::ResourceExhaustedError(
      absl::StrCat(what, " needs ", FormatByteSize(bytes), ", but ", owner_, FormatByteSize(limit_),
                   used > 0 ? ", of which " + FormatByteSize(used) + " is in use" : ""));
}

absl::Status TensorStore::CheckLimit(std::string_view what, int64_t bytes) const {
  for (const MemoryBudget* budget : budgets_) ABSL_RETURN_IF_ERROR(budget->CheckLimit(what, bytes));
  return absl::OkStatus();
}

absl::StatusOr<StoredTensor> TensorStore::Allocate(std::string_view what, TensorType type) {
  const Dim size = type.bytes();
  if (!size.is_constant()) {
    return absl::InvalidArgumentError(
        absl::StrCat(what, " is ", type.ToString(), ", whose size is not a 64-bit number"));
  }
  const int64_t bytes = size.constant();
  ABSL_RETURN_IF_ERROR(Charge(what, bytes));
  const absl::StatusOr<int64_t> offset = arena_.Allocate(bytes);
  const absl::Status status = offset.ok() ? memory_.Grow(*offset + bytes) : offset.status();
  if (status.ok()) return StoredTensor{std::move(type), *offset, bytes};
  if (offset.ok()) arena_.Free(*offset, bytes);
  Refund(bytes);
  return status;
}

void TensorStore::Free(const StoredTensor& tensor) {
  memory_.Discard(tensor.offset, AlignUp(tensor.bytes));
  arena_.Free(tensor.offset, tensor.bytes);
  Refund(tensor.bytes);
}

Tensor TensorStore::View(const StoredTensor& tensor) const {
  return {tensor.type, {std::shared_ptr<void>(), memory_.data() + tensor.offset}};
}

void TensorStore::Refund(int64_t bytes) {
  for (MemoryBudget* budget : budgets_) budget->Return(bytes);
  charged_ -= bytes;
}

absl::Status TensorStore::Charge(std::string_view what, int64_t bytes) {
  for (size_t i = 0; i < budgets_.size(); ++i) {
    const absl::Status status = budgets_[i]->Take(what, bytes);
    if (status.ok()) continue;
    while (i > 0) budgets_[--i]->Return(bytes);
    return status;
  }
  charged_ += bytes;
  return absl::OkStatus();
}

}  // namespace kiln
