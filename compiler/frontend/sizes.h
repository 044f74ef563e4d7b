// Exporters compute shapes with the ops that they use for tensors. An importer folds such integers
// into Dims, and makes tensors of them only where an op needs them as data.

#ifndef KILN_COMPILER_FRONTEND_SIZES_H_
#define KILN_COMPILER_FRONTEND_SIZES_H_

#include <optional>
#include <span>
#include <vector>

#include "compiler/ir/builder.h"
#include "tensor/dim.h"
#include "tensor/tensor.h"

namespace kiln {

// The elements of an integer tensor that is small enough to stay in the graph.
std::optional<std::vector<Dim>> ToSizes(const Tensor& tensor);

// An int64 scalar.
Value SizeScalar(Builder& b, const Dim& size);
// An int64 vector.
Value SizeVector(Builder& b, std::span<const Dim> sizes);

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_SIZES_H_
