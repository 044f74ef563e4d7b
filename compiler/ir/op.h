#ifndef KILN_COMPILER_IR_OP_H_
#define KILN_COMPILER_IR_OP_H_

#include <cstdint>

namespace kiln {

// The ops that passes and back ends tell apart. Every other op is kComposite, and is known only by
// its expansion into these. op_table.h has each op's full definition.
enum class Op : uint8_t {
  // Leaves.
  kInput,
  kConstant,     // Node::literal
  kIota,         // {shape, axis}: int64, each element's position along `axis`
  kDimValue,     // {value: one Dim}: an int64 scalar
  kPlaceholder,  // {shape, dtype}: a graph output that nobody computes; it reads as zeros

  // Elementwise. Operands have one element type, and broadcast as in NumPy.
  kCast,  // {dst_type}. Float to integer truncates, saturates, and turns NaN into 0
  kNeg,
  kAbs,
  kSign,
  kFloor,
  kCeil,
  kRound,  // ties to even
  kTrunc,
  kSqrt,
  kRsqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kTanh,
  kSigmoid,
  kErf,
  kErfc,
  kSin,
  kCos,
  kAtan,
  kAdd,
  kSub,
  kMul,
  kDiv,  // integers truncate
  kFloorDiv,
  kMod,       // takes the dividend's sign
  kFloorMod,  // takes the divisor's sign
  kPow,
  kMaximum,
  kMinimum,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kLogicalNot,
  kLogicalAnd,
  kLogicalOr,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kLeftShift,   // a count that is negative, or the width or more, shifts every bit out
  kRightShift,  // likewise; it repeats the sign of a signed type
  kSelect,      // (bool condition, if true, if false)
  kComplex,     // (float32 real, float32 imaginary)
  kCReal,
  kCImag,

  // Views: each element of the result is one element of the operand.
  kReshape,      // {shape}
  kTranspose,    // {perm}
  kBroadcastTo,  // {shape}
  kSlice,        // {begin: Dims, size: Dims, step: non-zero integers}, one entry per dimension

  // Other data movement.
  kConcat,  // {axis}
  kGather,  // (x, integer indices) {axis, batch_dims}
  // (x, integer indices, updates) {axis, batch_dims, reduction}: x, with each update folded in, in
  // order, at the place from which a Gather would have taken it.
  kScatter,
  kCumSum,  // {axis, exclusive, reverse}

  // Reductions {axis: ascending list, keep_dims}. The result has the operand's element type. The
  // builder spells out an empty `axis` as all axes, unless ReduceSum's `skip_mode` is set.
  kReduceSum,
  kReduceProd,
  kReduceMax,
  kReduceMin,

  // Calls of the target's library.
  kMatMul,  // {transpose_a, transpose_b}: ranks of 2 or more; batch dimensions broadcast
  // (NC..., OI...) {stride, dilation, pad_list: before and after each axis, group}, over 1 to 3
  // spatial axes.
  kConv2D,
  kConv2DBackpropInput,   // (dy, filter) {shape, and those of Conv2D}
  kConv2DBackpropFilter,  // (dy, image) {shape, and those of Conv2D}
  kPool,                  // (NC...) {shape, reduction, kernel_size, strides, dilation, head}
  kPoolGrad,              // (dy[, the image of a maximum]) {the same}

  // Tuples and side effects, which Functionalize removes.
  kMakeTuple,
  kTupleGetItem,  // {index}
  kInitialState,
  kLoad,         // (input[, state]): the input's value at this point
  kAssign,       // (input, value[, state]): overwrites the input and yields the value
  kUpdateState,  // (state, values...)
  kDepend,       // (value, anything): the value

  // One kernel, Node::body. They yield a tuple.
  kFused,
  kCustom,

  kComposite,
};

constexpr bool IsElementwise(Op op) { return op >= Op::kCast && op <= Op::kCImag; }
constexpr bool IsComparison(Op op) { return op >= Op::kEqual && op <= Op::kGreaterEqual; }
constexpr bool IsView(Op op) { return op >= Op::kReshape && op <= Op::kSlice; }
constexpr bool IsReduction(Op op) { return op >= Op::kReduceSum && op <= Op::kReduceMin; }
constexpr bool IsLibraryCall(Op op) { return op >= Op::kMatMul && op <= Op::kPoolGrad; }
constexpr bool IsBitwise(Op op) { return op >= Op::kBitwiseAnd && op <= Op::kRightShift; }
constexpr bool IsConvolution(Op op) { return op >= Op::kConv2D && op <= Op::kConv2DBackpropFilter; }
constexpr bool IsPooling(Op op) { return op == Op::kPool || op == Op::kPoolGrad; }

}  // namespace kiln

#endif  // KILN_COMPILER_IR_OP_H_
