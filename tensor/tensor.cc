#include "tensor/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

// Null if memory runs out.
std::shared_ptr<std::byte> AllocateZeroed(size_t bytes) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kHugePageBytes = 2 << 20;
  if (bytes >= kHugePageBytes) {
    // Fresh pages are zero, and cost nothing until they are touched.
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    madvise(pages, bytes, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(pages), [bytes](std::byte* data) { munmap(data, bytes); }};
  }
  void* block = nullptr;
  if (posix_memalign(&block, kAlignment, std::max<size_t>(bytes, 1)) != 0) return nullptr;
  return {static_cast<std::byte*>(std::memset(block, 0, bytes)), std::free};
}

// A 16-bit IEEE 754 number with this many bits of fraction.
template <int kFractionBits>
struct Half {
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kInfinity = 0x8000 - kOne;
  static constexpr int kMinExponent = 2 - (1 << (14 - kFractionBits));

  // Rounds once, to nearest even.
  static Half From(double value) {
    return {static_cast<uint16_t>((std::signbit(value) ? 0x8000 : 0) | Encode(std::abs(value)))};
  }

  static int Encode(double magnitude) {
    if (std::isnan(magnitude)) return kInfinity | kOne / 2;
    if (std::isinf(magnitude)) return kInfinity;
    const int exponent = std::max(std::ilogb(magnitude), kMinExponent);
    const int significand = std::lrint(std::ldexp(magnitude, kFractionBits - exponent));
    // The significand's leading bit, and any carry, add to the exponent field.
    return std::min((exponent - kMinExponent) * kOne + significand, kInfinity);
  }

  double ToDouble() const {
    const int magnitude = bits & 0x7fff;
    const double sign = bits == magnitude ? 1 : -1;
    if (magnitude >= kInfinity) return std::copysign(magnitude == kInfinity ? INFINITY : NAN, sign);
    const int scale = std::max(magnitude / kOne - 1, 0);
    return sign * std::ldexp(magnitude - scale * kOne, scale + kMinExponent - kFractionBits);
  }

  uint16_t bits;
};

struct Bool {
  uint8_t byte;
};

struct Complex {
  float real, imaginary;
};

// Calls `visit` with a value of the type in which elements are stored.
template <typename Visitor>
auto WithStorage(DType type, Visitor visit) {
  switch (type) {
    case DType::kBool:
      return visit(Bool{});
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kUint8:
      return visit(uint8_t{});
    case DType::kUint16:
      return visit(uint16_t{});
    case DType::kUint32:
      return visit(uint32_t{});
    case DType::kUint64:
      return visit(uint64_t{});
    case DType::kFloat16:
      return visit(Half<10>{});
    case DType::kBfloat16:
      return visit(Half<7>{});
    case DType::kFloat32:
      return visit(float{});
    case DType::kFloat64:
      return visit(double{});
    case DType::kComplex64:
      return visit(Complex{});
  }
  std::abort();
}

// A stored element as a built-in number.
template <typename T>
T Widen(T value) {
  return value;
}
template <int kFractionBits>
double Widen(Half<kFractionBits> value) {
  return value.ToDouble();
}
int Widen(Bool value) { return value.byte != 0; }
float Widen(Complex value) { return value.real; }

double ToDoubleForRounding(double value) { return value; }

// Rounds to odd, so that rounding again to a narrow type gives what rounding once would.
double ToDoubleForRounding(int64_t value) {
  constexpr int64_t kExact = int64_t{1} << 53, kLowBits = (1 << 11) - 1;
  if ((value > -kExact && value < kExact) || (value & kLowBits) == 0) return value;
  return (value & ~kLowBits) | (kLowBits + 1);
}

// The Cast op.
template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_same_v<To, Bool>) {
    return {value != 0};
  } else if constexpr (std::is_same_v<To, Complex>) {
    return {static_cast<float>(value), 0};
  } else if constexpr (std::is_class_v<To>) {
    return To::From(ToDoubleForRounding(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename Number>
Number Get(const Tensor& tensor, int64_t index) {
  return WithStorage(tensor.dtype(), [&](auto element) {
    std::memcpy(&element, tensor.data() + index * sizeof element, sizeof element);
    return Convert<Number>(Widen(element));
  });
}

template <typename Number>
void Set(const Tensor& tensor, int64_t index, Number value) {
  WithStorage(tensor.dtype(), [&]<typename T>(T element) {
    element = Convert<T>(value);
    std::memcpy(tensor.data() + index * sizeof element, &element, sizeof element);
  });
}

}  // namespace

absl::StatusOr<Tensor> Tensor::Allocate(TensorType type) {
  if (!type.is_static() || !std::ranges::all_of(type.shape, &Dim::IsProvablyNonNegative)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot allocate ", type.ToString(), ": every dimension must be a number, zero or more"));
  }
  const Dim bytes = type.bytes();
  auto data = bytes.is_constant() ? AllocateZeroed(bytes.constant()) : nullptr;
  if (data == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("not enough memory for ", type.ToString()));
  }
  return Tensor(std::move(type), std::move(data));
}

Tensor::Tensor(TensorType type, std::shared_ptr<std::byte> data)
    : type_(std::move(type)), data_(std::move(data)) {
  const Dim elements = type_.elements();
  CHECK(elements.is_constant()) << type_.ToString();
  elements_ = elements.constant();
}

absl::StatusOr<Tensor> Tensor::Clone() const {
  ABSL_ASSIGN_OR_RETURN(Tensor copy, Allocate(type_));
  std::copy_n(data(), byte_size(), copy.data());
  return copy;
}

double Tensor::GetReal(int64_t index) const { return Get<double>(*this, index); }

void Tensor::SetReal(int64_t index, double value) const { Set(*this, index, value); }

int64_t Tensor::GetInteger(int64_t index) const { return Get<int64_t>(*this, index); }

void Tensor::SetInteger(int64_t index, int64_t value) const { Set(*this, index, value); }

}  // namespace kiln
