// From an element type to the C++ type that computes it.

#ifndef KILN_RUNTIME_CPU_ELEMENT_TYPES_H_
#define KILN_RUNTIME_CPU_ELEMENT_TYPES_H_

#include <cstdint>

#include "tensor/dtype.h"

namespace kiln {

// Calls `visit` with a zero of the unsigned type of that size, in which sums and products wrap.
template <typename Visit>
auto VisitBits(DType dtype, Visit visit) {
  const int bytes = ByteSize(dtype);
  return bytes == 1   ? visit(uint8_t{})
         : bytes == 2 ? visit(uint16_t{})
         : bytes == 4 ? visit(uint32_t{})
                      : visit(uint64_t{});
}

// The same, but float32 and float64 are themselves.
template <typename Visit>
auto VisitNumber(DType dtype, Visit visit) {
  if (dtype == DType::kFloat32) return visit(0.0F);
  return dtype == DType::kFloat64 ? visit(0.0) : VisitBits(dtype, visit);
}

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_ELEMENT_TYPES_H_
