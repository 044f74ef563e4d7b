// Formulas that emit themselves: `MulAdd(x, x, 1) / 2` appends two instructions to the builder.
// Each operator is one operation of the machine, with its rounding and its undefined cases.

#ifndef KILN_COMPILER_CPU_MATH_VEC_H_
#define KILN_COMPILER_CPU_MATH_VEC_H_

#include <initializer_list>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensor/dtype.h"
#include "tensor/target.h"

namespace llvm {
class Value;
}

namespace kiln::cpu {

class VectorBuilder;

// A vector in the function being built, with its element type. A plain number converts to a Vec
// that takes the type of whatever it is combined with.
class Vec {
 public:
  Vec(VectorBuilder& builder, llvm::Value* value, DType dtype)
      : builder_(&builder), value_(value), dtype_(dtype) {}
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Vec(Number number) : number_(number) {}

  VectorBuilder& builder() const { return *builder_; }
  llvm::Value* value() const { return value_; }
  DType dtype() const { return dtype_; }
  Target target() const;

  // `other`, given this vector's type if it is a plain number.
  Vec Like(Vec other) const;
  // A constant with `elements` in its lanes, which they must fill.
  Vec WithLanes(absl::Span<const float> elements) const;
  // A scalar constant, as intrinsics take for modes and masks.
  Vec Immediate(DType dtype, int value) const;

  // The value of every lane, if it is known now. A long double holds any element exactly.
  std::optional<long double> AsConstant() const;

 private:
  VectorBuilder* builder_ = nullptr;
  llvm::Value* value_ = nullptr;
  DType dtype_ = DType::kBool;
  long double number_ = 0;
};

Vec operator-(Vec x);
Vec operator+(Vec x, Vec y);
Vec operator-(Vec x, Vec y);
Vec operator*(Vec x, Vec y);
Vec operator/(Vec x, Vec y);

// On bools and integers. A right shift keeps the sign of a signed type.
Vec operator!(Vec x);
Vec operator&(Vec x, Vec y);
Vec operator|(Vec x, Vec y);
Vec operator^(Vec x, Vec y);
Vec operator<<(Vec x, Vec bits);
Vec operator>>(Vec x, Vec bits);

// Only != holds for a NaN.
Vec operator==(Vec x, Vec y);
Vec operator!=(Vec x, Vec y);
Vec operator<(Vec x, Vec y);
Vec operator<=(Vec x, Vec y);
Vec operator>(Vec x, Vec y);
Vec operator>=(Vec x, Vec y);
Vec IsNan(Vec x);

// One of the two choices must have a type.
Vec Select(Vec condition, Vec if_true, Vec if_false);

// The same bits, as another type of the same width; Bits gives the unsigned one.
Vec Reinterpret(Vec x, DType dtype);
Vec Bits(Vec x);
// C++'s conversion between numbers. Only those half types that the target converts are allowed.
Vec Convert(Vec x, DType dtype);

// Calls the LLVM intrinsic `name`, whose result has the type of the first argument.
Vec Intrinsic(std::string_view name, std::initializer_list<Vec> arguments);

Vec Abs(Vec x);
Vec Sqrt(Vec x);
Vec CopySign(Vec magnitude, Vec sign);
// x * y + z, with one rounding if the target has the instruction and two if not.
Vec MulAdd(Vec x, Vec y, Vec z);
inline bool HasFusedMulAdd(Target target) { return target != Target::kX86_64; }

// NaN if either is. Cheapest with a constant; otherwise a running value belongs in `y`.
Vec Maximum(Vec x, Vec y);
Vec Minimum(Vec x, Vec y);
Vec Clamp(Vec x, double lowest, double highest);

// Applies `step` to `state` once, and then for as long as `unfinished` holds in any lane. So `step`
// must leave the result of a finished lane alone.
using VecTuple = std::vector<Vec>;
VecTuple RepeatWhile(const VecTuple& state, absl::FunctionRef<VecTuple(const VecTuple&)> step,
                     absl::FunctionRef<Vec(const VecTuple&)> unfinished);

// `usual`, but for the lanes where `condition` holds: those come from `rare`, whose code is skipped
// when there are none.
VecTuple SelectRarely(Vec condition, absl::FunctionRef<VecTuple()> rare, const VecTuple& usual);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_VEC_H_
