#ifndef KILN_TENSOR_TENSOR_H_
#define KILN_TENSOR_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "tensor/tensor_type.h"

namespace kiln {

// A dense tensor in host memory, with a static shape. Copies share the memory; see Clone.
class Tensor {
 public:
  Tensor() = default;
  // Zero-filled and aligned to 64 bytes. Fails if the type is not static or memory runs out.
  static absl::StatusOr<Tensor> Allocate(TensorType type);
  // Uses memory that `data` keeps alive, or that the caller does if `data` owns nothing.
  Tensor(TensorType type, std::shared_ptr<std::byte> data);

  absl::StatusOr<Tensor> Clone() const;

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  int64_t elements() const { return elements_; }
  int64_t byte_size() const { return elements_ * ByteSize(dtype()); }
  std::byte* data() const { return data_.get(); }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(data()), static_cast<size_t>(byte_size())};
  }
  // T must have the size of the element type.
  template <typename T>
  std::span<T> As() const {
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(elements_)};
  }

  // One element of any real type. Setting converts as the Cast op does.
  double GetReal(int64_t index) const;
  void SetReal(int64_t index, double value) const;
  // As above, but exact for 64-bit integers; uint64 travels as its bit pattern.
  int64_t GetInteger(int64_t index) const;
  void SetInteger(int64_t index, int64_t value) const;

 private:
  TensorType type_;
  int64_t elements_ = 0;
  std::shared_ptr<std::byte> data_;
};

}  // namespace kiln

#endif  // KILN_TENSOR_TENSOR_H_
