#ifndef KILN_COMPILER_ONNX_FORMULA_H_
#define KILN_COMPILER_ONNX_FORMULA_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ir/graph.h"
#include "tensor/dim.h"
#include "tensor/tensor.h"

namespace kiln::onnx_import {

// The elements of a tensor as expressions over symbols. A bool is 0 or 1.
struct Formula {
  std::vector<Dim> elements;
  // Common to all elements. Only floats have another, as in the `int(n / 2)` of a traced program.
  int64_t divisor = 1;
};

// Nothing unless the elements are integers or short binary fractions.
std::optional<Formula> ToFormula(const Tensor& tensor);

// What an elementwise primitive or a reduction yields, if a Formula can say it.
std::optional<Formula> Apply(const Node& node, const std::vector<Formula>& operands);

}  // namespace kiln::onnx_import

#endif  // KILN_COMPILER_ONNX_FORMULA_H_
