#ifndef KILN_COMPILER_REFERENCE_ACCUMULATORS_H_
#define KILN_COMPILER_REFERENCE_ACCUMULATORS_H_

#include <cstdint>
#include <memory>

#include "compiler/ir/op.h"
#include "compiler/reference/element.h"

namespace kiln::reference {

// A row of running reductions. An implementation may combine the terms in any order, so each
// result's bound holds for all orders.
class Accumulators {
 public:
  static std::unique_ptr<Accumulators> Create(Op reduction, DType dtype, int64_t count);
  virtual ~Accumulators() = default;

  virtual void Include(int64_t slot, Element term) = 0;
  virtual Element Result(int64_t slot) const = 0;
};

}  // namespace kiln::reference

#endif  // KILN_COMPILER_REFERENCE_ACCUMULATORS_H_
