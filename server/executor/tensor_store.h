#ifndef KILN_SERVER_EXECUTOR_TENSOR_STORE_H_
#define KILN_SERVER_EXECUTOR_TENSOR_STORE_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/arena.h"
#include "server/executor/shared_memory.h"
#include "tensor/tensor.h"

namespace kiln {

// The memory that all sessions together may hold. Thread-safe. Refusals start with `what`.
class MemoryBudget {
 public:
  // In a refusal, the limit follows the words `owner`.
  MemoryBudget(int64_t limit, std::string owner) : limit_(limit), owner_(std::move(owner)) {}

  // Whether this much would fit if nothing else were held.
  absl::Status CheckLimit(std::string_view what, int64_t bytes) const;
  absl::Status Take(std::string_view what, int64_t bytes);
  void Return(int64_t bytes) { used_ -= bytes; }

 private:
  absl::Status Refuse(std::string_view what, int64_t bytes, int64_t used) const;

  const int64_t limit_;
  const std::string owner_;
  std::atomic<int64_t> used_ = 0;
};

struct StoredTensor {
  TensorType type;
  int64_t offset = 0;
  int64_t bytes = 0;
};

// One session's tensors in its shared memory, and its part of the budgets, which it returns in the
// end.
class TensorStore {
 public:
  TensorStore(SharedMemory& memory, MemoryBudget& budget) : memory_(memory), budgets_{&budget} {}
  TensorStore(const TensorStore&) = delete;
  TensorStore& operator=(const TensorStore&) = delete;
  ~TensorStore() { Refund(charged_); }

  // Counts everything against this budget too. Call it before anything is stored.
  void AddBudget(MemoryBudget& budget) { budgets_.push_back(&budget); }
  // Whether this much would fit if nothing else were held.
  absl::Status CheckLimit(std::string_view what, int64_t bytes) const;

  // Zero-filled.
  absl::StatusOr<StoredTensor> Allocate(std::string_view what, TensorType type);
  void Free(const StoredTensor& tensor);
  // Valid until the next Allocate.
  Tensor View(const StoredTensor& tensor) const;

  // Accounts for memory that is held elsewhere, as the workspace is.
  absl::Status Charge(std::string_view what, int64_t bytes);
  void Refund(int64_t bytes);

 private:
  SharedMemory& memory_;
  std::vector<MemoryBudget*> budgets_;
  Arena arena_;
  int64_t charged_ = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_EXECUTOR_TENSOR_STORE_H_
