// Values of the generated code, with operators that write the code for them.

#ifndef KILN_COMPILER_ASCEND_TILE_H_
#define KILN_COMPILER_ASCEND_TILE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ascend/function.h"
#include "compiler/ir/op.h"
#include "tensor/dtype.h"

namespace kiln::ascend {

// Whether a value differs from row to row of a tile, and from column to column.
using Sides = std::array<bool, 2>;
// How many of a tile's rows and columns are in use. The others hold anything.
using Extents = std::array<Int, 2>;

// A matrix, a vector along one side, or a scalar. Operands broadcast to each other.
struct Tile {
  // A number, which takes the type of the operand that it meets.
  Tile(double number) : constant(number) {}  // NOLINT(google-explicit-constructor)
  Tile(Function& function, std::string name, DType dtype, Sides sides = {});

  // A scalar of the given bits, which for an integer are extended to 64 by their sign.
  static Tile FromBits(Function& function, DType dtype, int64_t bits);
  static Tile FromInt(const Int& value, DType dtype);
  // Counts 0, 1, ... along a side, in int32.
  static Tile Count(Function& function, int side);
  static Tile Empty(Function& function, DType dtype, Sides sides);

  // A scalar of this type.
  Tile Like(double number) const;
  // Another value of this type and shape.
  Tile Named(std::string other) const { return {*function, std::move(other), dtype, sides}; }
  bool is_scalar() const { return !sides[0] && !sides[1]; }
  // "16x128xf32", and "tensor<16x128xf32>" or for a scalar "f32".
  std::string Dimensions() const;
  std::string Type() const;

  Function* function = nullptr;
  std::string name;
  // Bool, signed or a float.
  DType dtype = DType::kFloat32;
  Sides sides = {};
  std::optional<double> constant;
};

using Tiles = std::vector<Tile>;

// Repeats `x` so that it has at least these sides.
Tile Spread(const Tile& x, Sides sides);

// An elementwise op, such as "math.exp", whose result has its operands' type.
Tile Apply(std::string_view op, Tiles operands);
// A conversion, such as "arith.extf".
Tile Convert(std::string_view op, const Tile& x, DType dtype);

Tile operator-(const Tile& x);
Tile operator+(const Tile& a, const Tile& b);
Tile operator-(const Tile& a, const Tile& b);
Tile operator*(const Tile& a, const Tile& b);
Tile operator/(const Tile& a, const Tile& b);
Tile operator&(const Tile& a, const Tile& b);
Tile operator|(const Tile& a, const Tile& b);
Tile operator^(const Tile& a, const Tile& b);
Tile operator!(const Tile& x);
Tile operator==(const Tile& a, const Tile& b);
Tile operator!=(const Tile& a, const Tile& b);
Tile operator<(const Tile& a, const Tile& b);
Tile operator<=(const Tile& a, const Tile& b);
Tile operator>(const Tile& a, const Tile& b);
Tile operator>=(const Tile& a, const Tile& b);
Tile Select(const Tile& condition, const Tile& if_true, const Tile& if_false);
Tile Abs(const Tile& x);
// These give NaN for NaN.
Tile Maximum(const Tile& a, const Tile& b);
Tile Minimum(const Tile& a, const Tile& b);

// Folds the first `extent` elements along a side with kAdd, kMul, kMaximum or kMinimum.
Tile Fold(Op op, const Tile& x, const Tile& identity, int side, const Int& extent);
Tile Combine(Op op, const Tile& a, const Tile& b);

// Runs `step` for each counter in a range. Each value keeps the shape that it starts with.
Tiles Repeat(const Int& begin, const Int& end, const Int& stride, const Tiles& state,
             absl::FunctionRef<Tiles(const Int&, const Tiles&)> step);
// The same from 0 in steps of 1, after spreading the values to one shape.
Tiles Repeat(const Int& count, Tiles state,
             absl::FunctionRef<Tiles(const Int&, const Tiles&)> step);

// The leading part of a tensor or buffer, as ops write it: "[0, 0] [%n, 128] [1, 1]".
std::string Slice(const Function::Names& sizes);

// The part of a tile that is in use.
struct Window {
  Window(const Tile& tile, const Extents& extents);

  // Returns a tensor of `type`.
  std::string Extract(const Tile& tile) const;

  bool is_whole = true;
  std::string slice;
  std::string type;
};

}  // namespace kiln::ascend

#endif  // KILN_COMPILER_ASCEND_TILE_H_
