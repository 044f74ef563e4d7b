// Kiln's types and ops in the chip's terms. A bool is a mask. An integer of up to 32 bits is an
// int32, and so is a 64-bit one that is known to fit, because A2 and A3 work on those one by one.

#ifndef KILN_COMPILER_ASCEND_ELEMENTWISE_H_
#define KILN_COMPILER_ASCEND_ELEMENTWISE_H_

#include <cstdint>

#include "compiler/ascend/tile.h"
#include "compiler/ir/op.h"

namespace kiln::ascend {

// The type that memory holds a `dtype` as.
DType StoredType(DType dtype);
Tile FromStored(const Tile& stored, DType dtype);
Tile ToStored(const Tile& x, DType dtype);
// `bits` is the value as it is in memory.
Tile Constant(Function& function, DType dtype, uint64_t bits);

// `operand_type` is that of the last operand.
Tile Elementwise(Op op, DType operand_type, DType result_type, Tiles operands);

// A reduction as plain arithmetic on float32, int32 or int64.
class Reducer {
 public:
  Reducer(Op reduction, DType dtype);

  // kAdd, kMul, kMaximum or kMinimum.
  Op op() const { return op_; }
  Tile Identity(Function& function) const;
  Tile Enter(const Tile& term) const;
  Tile Leave(const Tile& total) const;

 private:
  bool FlipsSign() const;

  Op reduction_;
  DType dtype_;
  Op op_;
};

}  // namespace kiln::ascend

#endif  // KILN_COMPILER_ASCEND_ELEMENTWISE_H_
