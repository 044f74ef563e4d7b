// What matrix products and convolutions have in common: both sum products of two operands'
// elements, and may pack the second operand and have an epilogue.

#ifndef KILN_RUNTIME_CPU_PRODUCT_H_
#define KILN_RUNTIME_CPU_PRODUCT_H_

#include <array>
#include <functional>
#include <optional>

#include "runtime/cpu/library_operands.h"
#include "runtime/cpu/step.h"

namespace kiln {
namespace v1 {
class Epilogue;
}  // namespace v1

// A v1::Epilogue, parsed.
struct PostOps {
  static PostOps Read(const v1::Epilogue& epilogue, int buffer_count, SizeParser& parser);

  // All but the bias, for a primitive whose result and residual have this layout.
  dnnl::primitive_attr Attributes(const dnnl::memory::desc& result) const;
  // The role of the residual among that primitive's arguments.
  static constexpr int kResidualRole = DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1;

  std::optional<Location> bias;
  std::optional<Location> residual;
  bool relu = false;
  // The result holds earlier sums, to add these to. Never with a residual.
  bool accumulates = false;
};

struct Product {
  Window left, right, result;
  PostOps epilogue;
  // Whether `right` is all of a weight, which the step may ask for in any layout.
  bool may_pack = false;
};

struct ProductKind {
  // The axis of the result along which a bias runs.
  int bias_axis = 1;
  // How many products each element of the result sums.
  std::function<double(const Product&)> depth;
  // Adds the work to a call. No operand is empty.
  std::function<void(const Product&, LibraryCall&)> build;
};

// `views` are the two operands and the result. `weight` is the type of the second operand's buffer
// if that is a weight, and null if not.
LoadedStep LoadProduct(std::array<View, 3> views, PostOps epilogue, const TensorType* weight,
                       ProductKind kind);

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_PRODUCT_H_
