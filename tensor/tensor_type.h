#ifndef KILN_TENSOR_TENSOR_TYPE_H_
#define KILN_TENSOR_TENSOR_TYPE_H_

#include <span>
#include <string>
#include <vector>

#include "tensor/dim.h"
#include "tensor/dtype.h"

namespace kiln {

inline constexpr int kMaxRank = 16;

// Outermost dimension first; empty for a scalar.
using Shape = std::vector<Dim>;

Dim ElementCount(std::span<const Dim> shape);
// The strides, in elements, of a dense row-major tensor.
std::vector<Dim> DenseStrides(std::span<const Dim> shape);
// "[batch,768]".
std::string ToString(std::span<const Dim> shape);

// A dense, row-major tensor's type.
struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  Dim elements() const { return ElementCount(shape); }
  Dim bytes() const { return elements() * ByteSize(dtype); }
  bool is_static() const;
  // "float32[batch,768]".
  std::string ToString() const;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

}  // namespace kiln

#endif  // KILN_TENSOR_TENSOR_TYPE_H_
