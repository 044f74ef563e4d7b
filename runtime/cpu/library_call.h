#ifndef KILN_RUNTIME_CPU_LIBRARY_CALL_H_
#define KILN_RUNTIME_CPU_LIBRARY_CALL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "oneapi/dnnl/dnnl.hpp"
#include "runtime/cpu/step.h"

namespace kiln {

// An address that a launch will supply: an offset in a buffer or in the step's scratch memory.
struct Location {
  static constexpr int kScratch = -1;

  int buffer = kScratch;
  int64_t byte_offset = 0;

  // Requires a location in a buffer.
  void* In(void* const* buffers) const {
    return static_cast<std::byte*>(buffers[buffer]) + byte_offset;
  }
};

// A v1::View with its sizes fixed.
struct Window {
  Location start;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  DType dtype = DType::kFloat32;

  bool empty() const;
  // The product of the sizes from that axis on.
  double SizeFrom(int axis) const;
  // Whether every stride is positive and no two elements share an address, as oneDNN requires.
  bool is_nested() const;
  // For float32 and bfloat16.
  dnnl::memory::data_type library_type() const;
  // Requires is_nested().
  dnnl::memory::desc Describe() const;
  // Whether each element is where `layout`, of the same sizes, would have it.
  bool IsIn(const dnnl::memory::desc& layout) const;
};

// A step made of oneDNN primitives and the copies around them, which run in the order added.
// Building one may throw dnnl::error; running one does not.
class LibraryCall final : public PreparedStep {
 public:
  struct Argument {
    int role;  // DNNL_ARG_SRC, for one.
    dnnl::memory::desc layout;
    Location start;
  };

  // Primitives must be described while a ScopedTeamSize of `threads` is in force.
  explicit LibraryCall(int threads) : threads_(threads) {}

  static const dnnl::engine& Engine();
  // What every primitive is described with: its scratchpad comes from the workspace.
  static dnnl::primitive_attr Attributes();

  Location Reserve(int64_t bytes);
  // Dense scratch memory of these sizes.
  Window ReserveDense(const std::vector<int64_t>& sizes, DType dtype = DType::kFloat32);

  // For any strides at all. The windows have the same sizes and type, and are not empty.
  void AddCopy(const Window& from, const Window& to);
  void AddZeroFill(const Window& to);
  void AddReorder(const Argument& from, const Argument& to);
  void AddPrimitive(const dnnl::primitive_desc_base& description, std::vector<Argument> arguments);
  // Has the caller supply `weight`, which is all of its buffer, in `layout` instead.
  void RequirePacked(const Window& weight, const dnnl::memory::desc& layout);

  std::shared_ptr<const PackedLayout> packed_layout() const override { return packed_layout_; }
  int64_t scratch_bytes() const override { return scratch_bytes_; }
  absl::Status Run(void* const* buffers, std::byte* scratch) const override;

 private:
  struct Addresses {
    void* const* buffers;
    std::byte* scratch;

    void* operator[](Location location) const;
  };

  int threads_;
  int64_t scratch_bytes_ = 0;
  std::shared_ptr<const PackedLayout> packed_layout_;
  std::vector<std::function<void(Addresses)>> actions_;
};

absl::Status ToStatus(const std::exception& library_error);

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_LIBRARY_CALL_H_
