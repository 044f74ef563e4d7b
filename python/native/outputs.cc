#include "python/native/outputs.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <deque>
#include <memory>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "python/native/arrays.h"
#include "runtime/arena.h"
#include "tensor/tensor.h"

namespace kiln::python {
namespace {

// Below this, malloc reuses memory well by itself.
constexpr int64_t kMinPooledBytes = 64 << 10;

// Freed blocks, up to twice what has been in use at once and within fixed limits. The GIL guards
// it.
class Pool {
 public:
  using Block = std::unique_ptr<Tensor>;

  static Pool& Get() {
    static absl::NoDestructor<Pool> pool;
    return *pool;
  }

  // Null if memory runs out.
  Block Take(int64_t bytes) {
    // Eight sizes to each doubling, so that similar shapes share blocks.
    bytes = AlignUp(bytes, std::bit_floor<uint64_t>(bytes) / 8);
    Block block = TakeIdle(bytes);
    if (block == nullptr) {
      absl::StatusOr<Tensor> fresh = Tensor::Allocate({DType::kUint8, {bytes}});
      if (!fresh.ok()) return nullptr;
      block = std::make_unique<Tensor>(*std::move(fresh));
    }
    used_bytes_ += bytes;
    most_used_bytes_ = std::max(most_used_bytes_, used_bytes_);
    return block;
  }

  void Return(Block block) {
    used_bytes_ -= block->byte_size();
    if (block->byte_size() > kMaxIdleBytes) return;
    idle_bytes_ += block->byte_size();
    idle_.push_front(std::move(block));
    const int64_t limit = std::min(kMaxIdleBytes, 2 * most_used_bytes_);
    for (; idle_bytes_ > limit || idle_.size() > kMaxIdleBlocks; idle_.pop_back()) {
      idle_bytes_ -= idle_.back()->byte_size();
    }
  }

 private:
  static constexpr int64_t kMaxIdleBytes = int64_t{1} << 30;
  static constexpr size_t kMaxIdleBlocks = 1024;

  Block TakeIdle(int64_t bytes) {
    const auto found = std::ranges::find(idle_, bytes, &Tensor::byte_size);
    if (found == idle_.end()) return nullptr;
    Block block = std::move(*found);
    idle_.erase(found);
    idle_bytes_ -= bytes;
    return block;
  }

  // The last to be freed, which is the likeliest to be in the CPU's cache, is first.
  std::deque<Block> idle_;
  int64_t idle_bytes_ = 0;
  int64_t used_bytes_ = 0;
  int64_t most_used_bytes_ = 0;
};

void FreeSmall(PyObject* owner) { std::free(PyCapsule_GetPointer(owner, nullptr)); }

void FreePooled(PyObject* owner) {
  Pool::Get().Return(Pool::Block(static_cast<Tensor*>(PyCapsule_GetPointer(owner, nullptr))));
}

}  // namespace

absl::StatusOr<Output> NewOutput(const TensorType& type) {
  // A prepared program has checked that this does not overflow.
  uint64_t bytes = ByteSize(type.dtype);
  for (const Dim& size : type.shape) bytes *= size.constant();

  void* data = nullptr;
  Ref owner;
  if (bytes < kMinPooledBytes) {
    // Aligning by hand keeps to malloc's fast path.
    if (void* memory = std::malloc(bytes + kBufferAlignment)) {
      data = reinterpret_cast<void*>(AlignUp(reinterpret_cast<intptr_t>(memory)));
      owner.reset(PyCapsule_New(memory, nullptr, FreeSmall));
    }
  } else if (Pool::Block block = Pool::Get().Take(bytes)) {
    data = block->data();
    owner.reset(PyCapsule_New(block.release(), nullptr, FreePooled));
  }
  if (!owner) {
    return absl::ResourceExhaustedError(absl::StrCat("not enough memory for ", type.ToString()));
  }
  ABSL_ASSIGN_OR_RETURN(Ref array, NewArray(type, data, std::move(owner)));
  return Output{std::move(array), data};
}

}  // namespace kiln::python
