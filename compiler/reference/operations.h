#ifndef KILN_COMPILER_REFERENCE_OPERATIONS_H_
#define KILN_COMPILER_REFERENCE_OPERATIONS_H_

// The ops that compute. Each fills `result`, which is dense and starts as zeros.

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "compiler/reference/array.h"

namespace kiln::reference {

using Arrays = absl::Span<const Array>;

// Map, with a function of one element of the first operand and one of the last.
template <typename Function>
absl::Status MapEach(const Array& result, Arrays operands, Function function) {
  return Map(result, operands, [&](Element(*x)[kChunk], int64_t count) {
    const Element* last = x[operands.size() - 1];
    for (int64_t i = 0; i < count; ++i) x[0][i] = function(x[0][i], last[i]);
  });
}

// Map, with a function of each element's position in row-major order. It is called in that order.
template <typename Function>
absl::Status Generate(const Array& result, Function function) {
  int64_t next = 0;
  return Map(result, {}, [&](Element(*x)[kChunk], int64_t count) {
    for (int64_t i = 0; i < count; ++i) x[0][i] = function(next++);
  });
}

// In row-major order.
inline std::vector<Element> ReadAll(const Array& array) {
  std::vector<Element> elements(array.elements());
  Stream stream(array);
  for (int64_t i = 0; i < std::ssize(elements); i += kChunk) {
    stream.Read(&elements[i], std::min<int64_t>(kChunk, elements.size() - i));
  }
  return elements;
}

absl::Status Elementwise(Op op, bool contractible, Arrays operands, const Array& result);
absl::Status Reduce(const Node& node, const Array& operand, const Array& result);
absl::Status CumSum(const Node& node, const Array& operand, const Array& result);
absl::Status Iota(int axis, const Array& result);
absl::Status Concat(int axis, Arrays pieces, const Array& result);
absl::Status Gather(const Node& node, const Array& table, const Array& indices,
                    const Array& result);
absl::Status Scatter(const Node& node, Arrays operands, const Array& result);
absl::Status MatMul(const Node& node, const Array& left, const Array& right, const Array& result);
absl::Status Conv2D(const Node& node, const Array& image, const Array& filter, const Array& result);
absl::Status InputGradient(const Node& node, const Array& dy, const Array& filter,
                           const Array& result);
absl::Status FilterGradient(const Node& node, const Array& dy, const Array& image,
                            const Array& result);
// A Pool or a PoolGrad, whose attribute `head` has these values.
absl::Status Pool(const Node& node, const Sizes& head, Arrays operands, const Array& result);

}  // namespace kiln::reference

#endif  // KILN_COMPILER_REFERENCE_OPERATIONS_H_
