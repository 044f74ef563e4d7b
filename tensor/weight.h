#ifndef KILN_TENSOR_WEIGHT_H_
#define KILN_TENSOR_WEIGHT_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensor/tensor.h"

namespace kiln {

// An order of a tensor's elements that suits some library. It loses none of them.
class PackedLayout {
 public:
  virtual ~PackedLayout() = default;

  // Layouts with equal keys pack a tensor into equal bytes.
  virtual const std::string& key() const = 0;
  virtual int64_t bytes() const = 0;
  virtual absl::Status Pack(const void* dense, void* packed) const = 0;
  virtual absl::Status Unpack(const void* packed, void* dense) const = 0;
};

// A tensor that nobody writes. It holds its value once, packed if a library has asked for that, so
// packing does not double a model's memory. Other forms live for as long as
// somebody else holds them. Copies share all of this. Thread-safe.
class Weight {
 public:
  Weight(Tensor value);  // NOLINT(google-explicit-constructor)

  const TensorType& type() const;

  // The value, row-major. Not to be written.
  absl::StatusOr<Tensor> Dense() const;
  // The same, in memory that is the caller's own.
  absl::StatusOr<Tensor> Copy() const;
  // The value as `layout` has it.
  absl::StatusOr<Tensor> Packed(const std::shared_ptr<const PackedLayout>& layout) const;

 private:
  class Forms;

  std::shared_ptr<Forms> forms_;
};

}  // namespace kiln

#endif  // KILN_TENSOR_WEIGHT_H_
