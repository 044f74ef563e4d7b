#include "compiler/reference/array.h"

#include <functional>
#include <numeric>
#include <type_traits>
#include <utility>

#include "absl/status/status_macros.h"

namespace kiln::reference {
namespace {

Sizes RowMajorStrides(const Sizes& shape, int64_t stride) {
  Sizes strides(shape.size());
  for (int axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

// The ways of storing an element.

template <typename T>
struct Whole {
  Element Get() const { return Integer(value); }
  void Set(Element x) { value = static_cast<T>(x.integer); }
  T value;
};

struct Truth : Whole<uint8_t> {
  Element Get() const { return Integer(value != 0); }
};

template <typename T>
struct Floating {
  Element Get() const { return Real(value); }
  void Set(Element x) { value = static_cast<T>(x.real); }
  T value;
};

struct Bfloat16 {
  Element Get() const { return Real(std::bit_cast<float>(uint32_t{bits} << 16)); }
  void Set(Element x) { bits = std::bit_cast<uint32_t>(static_cast<float>(x.real)) >> 16; }
  uint16_t bits;
};

// Scaled by 2^-1008, a float16 is the top of a double, subnormal or not.
struct Float16 {
  Element Get() const {
    const uint64_t magnitude = bits & 0x7fff;
    const double value = magnitude < 0x400    ? magnitude * 0x1p-24
                         : magnitude < 0x7c00 ? std::bit_cast<double>(magnitude << 42) * 0x1p1008
                         : magnitude > 0x7c00 ? NAN
                                              : INFINITY;
    return Real(std::copysign(value, static_cast<int16_t>(bits)));
  }
  void Set(Element x) {
    const uint64_t scaled = std::bit_cast<uint64_t>(x.real * 0x1p-1008);
    bits = (scaled >> 48 & 0x8000) | (scaled >> 42 & 0x7fff);
  }
  uint16_t bits;
};

template <typename Visitor>
void WithData(const Tensor& tensor, Visitor visit) {
  const auto as = [&]<typename T>(T) { visit(reinterpret_cast<T*>(tensor.data())); };
  // clang-format off
  switch (tensor.dtype()) {
    case DType::kBool: return as(Truth{});
    case DType::kInt8: return as(Whole<int8_t>{});
    case DType::kInt16: return as(Whole<int16_t>{});
    case DType::kInt32: return as(Whole<int32_t>{});
    case DType::kInt64: case DType::kUint64: return as(Whole<int64_t>{});
    case DType::kUint8: return as(Whole<uint8_t>{});
    case DType::kUint16: return as(Whole<uint16_t>{});
    case DType::kUint32: return as(Whole<uint32_t>{});
    case DType::kFloat16: return as(Float16{});
    case DType::kBfloat16: return as(Bfloat16{});
    case DType::kFloat32: case DType::kComplex64: return as(Floating<float>{});
    case DType::kFloat64: return as(Floating<double>{});
  }
  // clang-format on
}

// Rounds up.
template <typename T>
void StoreBounds(T* bounds, absl::Span<const int64_t> positions, const Element* elements) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  for (size_t i = 0; i < positions.size(); ++i) {
    const T bound = static_cast<T>(elements[i].bound);
    bounds[positions[i]] =
        std::bit_cast<T>(std::bit_cast<Bits>(bound) + (bound < elements[i].bound));
  }
}

absl::Status Store(Storage& storage, absl::Span<const int64_t> positions, const Element* elements) {
  WithData(storage.values, [&](auto* data) {
    for (size_t i = 0; i < positions.size(); ++i) data[positions[i]].Set(elements[i]);
  });
  const bool is_double = storage.values.dtype() == DType::kFloat64;
  if (storage.bounds.data() == nullptr) {
    if (std::all_of(elements, elements + positions.size(), std::mem_fn(&Element::exact))) {
      return absl::OkStatus();
    }
    const int64_t count =
        storage.values.elements() * (storage.values.dtype() == DType::kComplex64 ? 2 : 1);
    ABSL_ASSIGN_OR_RETURN(
        storage.bounds, Tensor::Allocate({is_double ? DType::kFloat64 : DType::kFloat32, {count}}));
  }
  is_double ? StoreBounds(storage.bounds.As<double>().data(), positions, elements)
            : StoreBounds(storage.bounds.As<float>().data(), positions, elements);
  return absl::OkStatus();
}

}  // namespace

int64_t Product(absl::Span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), uint64_t{1}, std::multiplies());
}

absl::StatusOr<Array> Array::Allocate(DType dtype, const Sizes& shape, bool rounded) {
  const DType held = IsHalf(dtype) && !rounded ? DType::kFloat32 : dtype;
  ABSL_ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate({held, Shape(shape.begin(), shape.end())}));
  Array array = Of(std::move(values));
  array.dtype = dtype;
  return array;
}

Array Array::Of(Tensor values, Tensor bounds) {
  Array array{values.dtype()};
  for (const Dim& dim : values.type().shape) array.shape.push_back(dim.constant());
  array.strides = RowMajorStrides(array.shape, array.parts());
  array.storage = std::make_shared<Storage>(Storage{std::move(values), std::move(bounds)});
  return array;
}

Array Array::Part(int part) const {
  if (parts() == 1) return *this;
  return {DType::kFloat32, shape, strides, offset + part, storage};
}

Array Array::BroadcastTo(const Sizes& to) const {
  Sizes spread(to.size());
  for (int i = 1; i <= std::ssize(shape); ++i)
    spread.end()[-i] = shape.end()[-i] == 1 ? 0 : strides.end()[-i];
  return {dtype, to, std::move(spread), offset, storage};
}

Array Array::Slice(int axis, int64_t begin, int64_t size, int64_t step) const {
  Array slice = *this;
  slice.shape[axis] = size;
  if (size > 0) slice.offset += begin * strides[axis];
  if (size > 1) slice.strides[axis] *= step;
  return slice;
}

Array Array::Transpose(const Sizes& order) const {
  Array result = *this;
  for (size_t i = 0; i < order.size(); ++i) {
    result.shape[i] = shape[order[i]];
    result.strides[i] = strides[order[i]];
  }
  return result;
}

std::optional<Array> Array::Reshape(const Sizes& to) const {
  const Sizes dense = RowMajorStrides(shape, parts());
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1 && strides[i] != dense[i]) return std::nullopt;
  }
  return Array{dtype, to, RowMajorStrides(to, parts()), offset, storage};
}

Cursor::Cursor(const Array& array) : position_(array.offset) {
  for (int i = std::ssize(array.shape) - 1; i >= 0; --i) {
    if (array.shape[i] == 1) continue;
    if (!axes_.empty() && axes_.back().size * axes_.back().stride == array.strides[i]) {
      axes_.back().size *= array.shape[i];
    } else {
      axes_.push_back({array.shape[i], array.strides[i]});
    }
  }
  if (axes_.empty()) axes_.push_back({1, 0});
}

void Cursor::Next(absl::Span<int64_t> positions) {
  while (!positions.empty()) {
    const int64_t run = std::min(std::ssize(positions), axes_[0].size - axes_[0].index);
    const int64_t start = position_, stride = axes_[0].stride;
    for (int64_t i = 0; i < run; ++i) positions[i] = start + i * stride;
    positions.remove_prefix(run);
    int64_t steps = run;
    for (Axis& axis : axes_) {
      position_ += steps * axis.stride;
      if ((axis.index += std::exchange(steps, 1)) < axis.size) break;
      position_ -= std::exchange(axis.index, 0) * axis.stride;
    }
  }
}

void Load(const Storage& storage, absl::Span<const int64_t> positions, Element* elements) {
  WithData(storage.values, [&](const auto* data) {
    for (size_t i = 0; i < positions.size(); ++i) elements[i] = data[positions[i]].Get();
  });
  const auto load_bounds = [&](auto bounds) {
    for (size_t i = 0; i < positions.size(); ++i) elements[i].bound = bounds[positions[i]];
  };
  const Tensor& bounds = storage.bounds;
  if (bounds.data() == nullptr) return;
  bounds.dtype() == DType::kFloat64 ? load_bounds(bounds.As<double>())
                                    : load_bounds(bounds.As<float>());
}

void Stream::Read(Element* elements, int64_t count) {
  int64_t buffer[kChunk];
  for (int64_t done = 0; done < count; done += kChunk) {
    const auto positions = absl::MakeSpan(buffer).subspan(0, count - done);
    cursor_.Next(positions);
    Load(*storage_, positions, elements + done);
  }
}

absl::Status Stream::Write(const Element* elements, int64_t count) {
  int64_t buffer[kChunk];
  for (int64_t done = 0; done < count; done += kChunk) {
    const auto positions = absl::MakeSpan(buffer).subspan(0, count - done);
    cursor_.Next(positions);
    ABSL_RETURN_IF_ERROR(Store(*storage_, positions, elements + done));
  }
  return absl::OkStatus();
}

absl::Status Map(const Array& result, absl::Span<const Array> operands, ChunkFunction function) {
  std::vector<Stream> inputs;
  for (const Array& operand : operands) inputs.emplace_back(operand.BroadcastTo(result.shape));
  Stream output(result);
  Element x[4][kChunk];
  for (int64_t left = result.elements(); left > 0; left -= kChunk) {
    const int64_t count = std::min(left, kChunk);
    for (size_t k = 0; k < inputs.size(); ++k) inputs[k].Read(x[k], count);
    function(x, count);
    ABSL_RETURN_IF_ERROR(output.Write(x[0], count));
  }
  return absl::OkStatus();
}

absl::Status Copy(const Array& from, const Array& to) {
  for (int part = 0; part < to.parts(); ++part) {
    ABSL_RETURN_IF_ERROR(Map(to.Part(part), {from.Part(part)}, [](auto, int64_t) {}));
  }
  return absl::OkStatus();
}

}  // namespace kiln::reference
