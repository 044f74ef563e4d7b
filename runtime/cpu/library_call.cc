#include "runtime/cpu/library_call.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "runtime/cpu/threads.h"

namespace kiln {
namespace {

// Copies between two windows of the same sizes, row by row.
class StridedCopy {
 public:
  StridedCopy(const Window& from, const Window& to)
      : sizes_(to.sizes),
        from_strides_(from.strides),
        to_strides_(to.strides),
        is_half_(IsHalf(to.dtype)),
        shares_(Rows(), Rows() * sizes_.back()) {}

  void operator()(const void* from, void* to) const {
    shares_.Run([&](int, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        is_half_ ? CopyRow(row, static_cast<const uint16_t*>(from), static_cast<uint16_t*>(to))
                 : CopyRow(row, static_cast<const float*>(from), static_cast<float*>(to));
      }
    });
  }

 private:
  int64_t Rows() const {
    return std::accumulate(sizes_.begin(), sizes_.end() - 1, int64_t{1}, std::multiplies());
  }

  template <typename Element>
  void CopyRow(int64_t row, const Element* from, Element* to) const {
    for (int axis = sizes_.size() - 2; axis >= 0; row /= sizes_[axis--]) {
      from += row % sizes_[axis] * from_strides_[axis];
      to += row % sizes_[axis] * to_strides_[axis];
    }
    for (int64_t i = 0; i < sizes_.back(); ++i) {
      to[i * to_strides_.back()] = from[i * from_strides_.back()];
    }
  }

  std::vector<int64_t> sizes_, from_strides_, to_strides_;
  bool is_half_;
  WorkShares shares_;
};

class LibraryLayout final : public PackedLayout {
 public:
  LibraryLayout(dnnl::memory::desc dense, dnnl::memory::desc packed)
      : dense_(std::move(dense)), packed_(std::move(packed)) {
    for (dnnl::memory::desc* layout : {&dense_, &packed_}) {
      const std::vector<uint8_t> blob = layout->get_blob();
      key_.append(blob.begin(), blob.end());
    }
  }

  const std::string& key() const override { return key_; }
  int64_t bytes() const override { return packed_.get_size(); }
  absl::Status Pack(const void* dense, void* packed) const override {
    return Reorder(dense_, dense, packed_, packed);
  }
  absl::Status Unpack(const void* packed, void* dense) const override {
    return Reorder(packed_, packed, dense_, dense);
  }

 private:
  static absl::Status Reorder(const dnnl::memory::desc& from_layout, const void* from,
                              const dnnl::memory::desc& to_layout, void* to) try {
    const ScopedTeamSize team(TeamSize());
    dnnl::memory source(from_layout, LibraryCall::Engine(), const_cast<void*>(from));
    dnnl::memory destination(to_layout, LibraryCall::Engine(), to);
    dnnl::stream stream(LibraryCall::Engine());
    dnnl::reorder(source, destination).execute(stream, source, destination);
    stream.wait();
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return ToStatus(error);
  }

  dnnl::memory::desc dense_, packed_;
  std::string key_;
};

}  // namespace

bool Window::empty() const { return std::ranges::count(sizes, 0) > 0; }

double Window::SizeFrom(int axis) const {
  return std::accumulate(sizes.begin() + axis, sizes.end(), 1.0, std::multiplies());
}

bool Window::is_nested() const {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 1) axes.emplace_back(strides[i], sizes[i]);
  }
  std::ranges::sort(axes);
  int64_t extent = 1;
  for (const auto& [stride, size] : axes) {
    if (stride < extent) return false;
    extent = stride * size;
  }
  return true;
}

dnnl::memory::data_type Window::library_type() const {
  return dtype == DType::kBfloat16 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32;
}

dnnl::memory::desc Window::Describe() const {
  // A dimension of one element may come with any stride. oneDNN recognises layouts by their
  // strides, so give it the one that it would have in a dense tensor.
  std::vector<int64_t> usual = strides;
  int64_t extent = 1;
  for (int i = sizes.size() - 1; i >= 0; --i) {
    if (sizes[i] == 1) usual[i] = extent;
    extent = std::max(extent, usual[i] * sizes[i]);
  }
  return {sizes, library_type(), usual};
}

bool Window::IsIn(const dnnl::memory::desc& layout) const {
  if (layout.get_format_kind() != dnnl::memory::format_kind::blocked ||
      layout.get_inner_nblks() > 0 || layout.get_padded_dims() != sizes) {
    return false;
  }
  const dnnl::memory::dims wanted = layout.get_strides();
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 1 && strides[i] != wanted[i]) return false;
  }
  return true;
}

const dnnl::engine& LibraryCall::Engine() {
  static const absl::NoDestructor<dnnl::engine> kEngine(dnnl::engine::kind::cpu, 0);
  return *kEngine;
}

dnnl::primitive_attr LibraryCall::Attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Location LibraryCall::Reserve(int64_t bytes) {
  if (bytes > kMaxBufferBytes - scratch_bytes_) throw std::length_error("operands are too large");
  return {.byte_offset = std::exchange(scratch_bytes_, scratch_bytes_ + AlignUp(bytes))};
}

Window LibraryCall::ReserveDense(const std::vector<int64_t>& sizes, DType dtype) {
  const TensorType type{dtype, {sizes.begin(), sizes.end()}};
  const Dim bytes = type.bytes();
  Window window{
      Reserve(bytes.is_valid() ? bytes.constant() : kMaxBufferBytes + 1), sizes, {}, dtype};
  for (const Dim& stride : DenseStrides(type.shape)) window.strides.push_back(stride.constant());
  return window;
}

void LibraryCall::AddCopy(const Window& from, const Window& to) {
  actions_.push_back([copy = StridedCopy(from, to), from = from.start,
                      to = to.start](Addresses at) { copy(at[from], at[to]); });
}

void LibraryCall::AddZeroFill(const Window& to) {
  const Window repeated{.strides = std::vector<int64_t>(to.sizes.size(), 0)};
  actions_.push_back([copy = StridedCopy(repeated, to), to = to.start](Addresses at) {
    alignas(float) constexpr std::byte kZero[sizeof(float)] = {};
    copy(kZero, at[to]);
  });
}

void LibraryCall::AddReorder(const Argument& from, const Argument& to) {
  AddPrimitive(
      dnnl::reorder::primitive_desc(Engine(), from.layout, Engine(), to.layout, Attributes()),
      {{DNNL_ARG_FROM, from.layout, from.start}, {DNNL_ARG_TO, to.layout, to.start}});
}

void LibraryCall::AddPrimitive(const dnnl::primitive_desc_base& description,
                               std::vector<Argument> arguments) {
  if (const dnnl::memory::desc pad = description.scratchpad_desc(); pad.get_size() > 0) {
    arguments.push_back({DNNL_ARG_SCRATCHPAD, pad, Reserve(pad.get_size())});
  }
  actions_.push_back([primitive = dnnl::primitive(description.get()),
                      arguments = std::move(arguments)](Addresses at) {
    // Memory objects hold addresses, so launches that run at once cannot share them.
    thread_local dnnl::stream stream(Engine());
    constexpr int kMaxArguments = 6;
    std::array<dnnl::memory, kMaxArguments> memories;
    std::array<dnnl_exec_arg_t, kMaxArguments> handles;
    for (size_t i = 0; i < arguments.size(); ++i) {
      memories[i] = dnnl::memory(arguments[i].layout, Engine(), at[arguments[i].start]);
      handles[i] = {arguments[i].role, memories[i].get()};
    }
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(primitive.get(), stream.get(), arguments.size(), handles.data()),
        "could not execute a primitive");
    stream.wait();
  });
}

void LibraryCall::RequirePacked(const Window& weight, const dnnl::memory::desc& layout) {
  if (!weight.IsIn(layout))
    packed_layout_ = std::make_shared<LibraryLayout>(weight.Describe(), layout);
}

absl::Status LibraryCall::Run(void* const* buffers, std::byte* scratch) const try {
  const ScopedTeamSize team(threads_);
  for (const auto& action : actions_) action({buffers, scratch});
  return absl::OkStatus();
} catch (const std::exception& error) {
  return ToStatus(error);
}

void* LibraryCall::Addresses::operator[](Location location) const {
  void* base = location.buffer == Location::kScratch ? scratch : buffers[location.buffer];
  return static_cast<std::byte*>(base) + location.byte_offset;
}

absl::Status ToStatus(const std::exception& library_error) {
  return absl::InternalError(absl::StrCat("oneDNN: ", library_error.what()));
}

}  // namespace kiln
