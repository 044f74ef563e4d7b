#include "compiler/ascend/tile.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace kiln::ascend {
namespace {

Sides Union(const Sides& a, const Sides& b) { return {a[0] || b[0], a[1] || b[1]}; }

// Gives numbers a type, and all values one shape.
void Unify(Tiles& values, Sides sides = {}) {
  const Tile typed =
      *std::ranges::find_if(values, [](const Tile& x) { return x.function != nullptr; });
  for (const Tile& x : values) sides = Union(sides, x.sides);
  for (Tile& x : values) x = Spread(x.function ? x : typed.Like(*x.constant), sides);
}

Function::Names NamesOf(const Tiles& values) {
  Function::Names names;
  for (const Tile& x : values) names.push_back(x.name);
  return names;
}

bool AreFloats(const Tile& a, const Tile& b) { return IsFloat((a.function ? a : b).dtype); }

std::string_view ArithmeticName(Op op, bool on_floats) {
  if (op == Op::kAdd) return on_floats ? "arith.addf" : "arith.addi";
  if (op == Op::kMul) return on_floats ? "arith.mulf" : "arith.muli";
  if (op == Op::kMaximum) return on_floats ? "arith.maximumf" : "arith.maxsi";
  return on_floats ? "arith.minimumf" : "arith.minsi";
}

Tile Compare(std::string_view on_floats, std::string_view on_integers, Tiles x) {
  Unify(x);
  Function& function = *x[0].function;
  const bool is_float = IsFloat(x[0].dtype);
  return {function,
          function.Let(is_float ? "arith.cmpf " : "arith.cmpi ", is_float ? on_floats : on_integers,
                       ", ", x[0].name, ", ", x[1].name, " : ", x[0].Type()),
          DType::kBool, x[0].sides};
}

// A tensor of `type`, full of a scalar.
std::string Fill(const Tile& scalar, const std::string& type) {
  Function& function = *scalar.function;
  return function.Let("linalg.fill ins(", scalar.name, " : ", scalar.Type(), ") outs(",
                      function.Let("tensor.empty() : ", type), " : ", type, ") -> ", type);
}

// A float32 constant, in a form whose value the vendor's compiler cannot see.
Tile Hidden(const Tile& number, const Tile& other) {
  Function& function = *(number.function ? number : other).function;
  const Tile one(function, function.HiddenOne(), DType::kFloat32);
  return one.Named(function.LetAtEntry(
      absl::StrCat("arith.mulf ", one.name, ", ", one.Like(*number.constant).name, " : f32")));
}

// Replaces what lies beyond `extent` along a side.
Tile Pad(const Tile& x, const Tile& padding, int side, const Int& extent) {
  Function& function = *x.function;
  Extents extents = {function.Size(function.tile_size()[0]),
                     function.Size(function.tile_size()[1])};
  extents[side] = extent;
  const Window window(x, extents);
  if (window.is_whole) return x;
  if (padding.constant != 0 && (side == 1 || !x.sides[1])) {
    // The vendor's compiler may load straight into the padded tile, and a load ends each row with
    // zeros.
    const auto real = [](const Tile& n) { return Convert("arith.sitofp", n, DType::kFloat32); };
    const Tile position = Spread(real(Tile::Count(function, side)), x.sides);
    return Select(position < real(Tile::FromInt(extent, DType::kInt32)), x, padding);
  }
  const std::string part = window.Extract(x);
  return x.Named(function.Let("tensor.insert_slice ", part, " into ", Fill(padding, x.Type()),
                              window.slice, " : ", window.type, " into ", x.Type()));
}

}  // namespace

Tile::Tile(Function& function, std::string name, DType dtype, Sides sides)
    : function(&function), name(std::move(name)), dtype(dtype), sides(sides) {}

Tile Tile::FromBits(Function& function, DType dtype, int64_t bits) {
  const std::string_view type = TypeName(dtype);
  const std::string literal =
      dtype == DType::kBool ? (bits != 0 ? "true" : "false")
      : IsInteger(dtype)
          ? absl::StrCat(bits, " : ", type)
          : absl::StrFormat("0x%0*X : %s", 2 * ByteSize(dtype), static_cast<uint32_t>(bits), type);
  Tile scalar(function, function.LetAtEntry("arith.constant " + literal), dtype);
  if (dtype == DType::kFloat32) scalar.constant = std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (!IsFloat(dtype)) scalar.constant = bits;
  return scalar;
}

Tile Tile::FromInt(const Int& value, DType dtype) {
  Function& function = *value.function;
  if (value.constant) {
    return FromBits(
        function, dtype,
        dtype == DType::kInt32 ? static_cast<int32_t>(*value.constant) : *value.constant);
  }
  return {function, function.Let("arith.index_cast ", value.name, " : index to ", TypeName(dtype)),
          dtype};
}

Tile Tile::Count(Function& function, int side) {
  const Tile empty = Empty(function, DType::kInt32, {side == 0, side == 1});
  const std::string name = function.Let(
      "linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = "
      "[\"parallel\"]} outs(",
      empty.name, " : ", empty.Type(), ") {");
  function.Line("^bb0(%unused: i32):");
  function.Line("  %position = linalg.index 0 : index");
  function.Line("  %count = arith.index_cast %position : index to i32");
  function.Line("  linalg.yield %count : i32");
  function.Line("} -> ", empty.Type());
  return empty.Named(name);
}

Tile Tile::Empty(Function& function, DType dtype, Sides sides) {
  const Tile like(function, "", dtype, sides);
  return like.Named(function.Let("tensor.empty() : ", like.Type()));
}

Tile Tile::Like(double number) const {
  return FromBits(*function, dtype,
                  IsFloat(dtype) ? std::bit_cast<uint32_t>(static_cast<float>(number))
                                 : static_cast<int64_t>(number));
}

std::string Tile::Dimensions() const {
  std::string text;
  for (int side : {0, 1}) {
    if (sides[side]) absl::StrAppend(&text, function->tile_size()[side], "x");
  }
  return absl::StrCat(text, TypeName(dtype));
}

std::string Tile::Type() const {
  return is_scalar() ? Dimensions() : absl::StrCat("tensor<", Dimensions(), ">");
}

Tile Spread(const Tile& x, Sides sides) {
  sides = Union(sides, x.sides);
  if (sides == x.sides) return x;
  Function& function = *x.function;
  // A mask is packed bits, which the chip cannot repeat.
  if (x.dtype == DType::kBool && !x.constant) {
    return Spread(Convert("arith.uitofp", x, DType::kFloat32), sides) > 0;
  }
  const Tile like(function, "", x.dtype, sides);
  if (x.is_scalar()) return like.Named(Fill(x, like.Type()));
  return like.Named(function.Let("linalg.broadcast ins(", x.name, " : ", x.Type(), ") outs(",
                                 Tile::Empty(function, x.dtype, sides).name, " : ", like.Type(),
                                 ") dimensions = [", x.sides[0] ? 1 : 0, "]"));
}

Tile Apply(std::string_view op, Tiles operands) {
  Unify(operands);
  const Tile& x = operands[0];
  return x.Named(x.function->Let(op, " ", absl::StrJoin(NamesOf(operands), ", "), " : ", x.Type()));
}

Tile Convert(std::string_view op, const Tile& x, DType dtype) {
  const Tile like(*x.function, "", dtype, x.sides);
  return like.Named(x.function->Let(op, " ", x.name, " : ", x.Type(), " to ", like.Type()));
}

Tile Combine(Op op, const Tile& a, const Tile& b) {
  return Apply(ArithmeticName(op, AreFloats(a, b)), {a, b});
}

Tile operator-(const Tile& x) { return x * -1; }

// The vendor's compiler rewrites float arithmetic in ways that change results. It merges constant
// factors, and so moves the point of overflow.
Tile operator*(const Tile& a, const Tile& b) {
  const auto factor = [](const Tile& x, const Tile& other) {
    return x.constant && x.constant != -1 ? Hidden(x, other) : x;
  };
  return AreFloats(a, b) ? Combine(Op::kMul, factor(a, b), factor(b, a)) : Combine(Op::kMul, a, b);
}

// It drops an added zero, although -0 + 0 is +0.
Tile operator+(const Tile& a, const Tile& b) {
  if (!AreFloats(a, b)) return Combine(Op::kAdd, a, b);
  return Combine(Op::kAdd, a.constant == 0 ? Hidden(a, b) : a, b.constant == 0 ? Hidden(b, a) : b);
}

// It subtracts a scalar by adding 0 - b, which has the wrong sign if b is +0.
Tile operator-(const Tile& a, const Tile& b) {
  if (!AreFloats(a, b)) return Apply("arith.subi", {a, b});
  if (b.constant) return a + (b.function ? b : a).Like(-*b.constant);
  return b.is_scalar() && !a.is_scalar() ? a + -b : Apply("arith.subf", {a, b});
}

// It turns x * (1 / b) into x / b.
Tile operator/(const Tile& a, const Tile& b) {
  if (!AreFloats(a, b)) return Apply("arith.divsi", {a, b});
  return Apply("arith.divf", {a.constant == 1 ? Hidden(a, b) : a, b});
}

Tile operator&(const Tile& a, const Tile& b) { return Apply("arith.andi", {a, b}); }
Tile operator|(const Tile& a, const Tile& b) { return Apply("arith.ori", {a, b}); }
Tile operator^(const Tile& a, const Tile& b) { return Apply("arith.xori", {a, b}); }
Tile operator!(const Tile& x) { return x ^ 1; }
Tile operator==(const Tile& a, const Tile& b) { return Compare("oeq", "eq", {a, b}); }
Tile operator!=(const Tile& a, const Tile& b) { return Compare("une", "ne", {a, b}); }
Tile operator<(const Tile& a, const Tile& b) { return Compare("olt", "slt", {a, b}); }
Tile operator<=(const Tile& a, const Tile& b) { return Compare("ole", "sle", {a, b}); }
Tile operator>(const Tile& a, const Tile& b) { return Compare("ogt", "sgt", {a, b}); }
Tile operator>=(const Tile& a, const Tile& b) { return Compare("oge", "sge", {a, b}); }
Tile Abs(const Tile& x) { return IsFloat(x.dtype) ? Apply("math.absf", {x}) : Maximum(x, -x); }
Tile Maximum(const Tile& a, const Tile& b) { return Combine(Op::kMaximum, a, b); }
Tile Minimum(const Tile& a, const Tile& b) { return Combine(Op::kMinimum, a, b); }

Tile Select(const Tile& condition, const Tile& if_true, const Tile& if_false) {
  if (if_true.dtype == DType::kBool) return (condition & if_true) | ((!condition) & if_false);
  Tiles x = {if_true, if_false};
  Unify(x, condition.sides);
  if (x[0].dtype == DType::kInt64 && !x[0].is_scalar()) {
    // The vendor's compiler mixes up its two forms of mask in a selection of int64.
    const Tile ones = -Convert("arith.uitofp", condition, DType::kFloat32);
    return x[1] ^ ((x[0] ^ x[1]) & Convert("arith.fptosi", ones, DType::kInt64));
  }
  const Tile mask = Spread(condition, x[0].sides);
  return x[0].Named(mask.function->Let("arith.select ", mask.name, ", ", x[0].name, ", ", x[1].name,
                                       " : ", mask.is_scalar() ? "" : mask.Type() + ", ",
                                       x[0].Type()));
}

Tile Fold(Op op, const Tile& x, const Tile& identity, int side, const Int& extent) {
  Function& function = *x.function;
  if (function.tile_size()[side] == 1) return x;
  const Tile terms = Pad(Spread(x, {side == 0, side == 1}), identity, side, extent);
  Tile result = terms;
  result.sides[side] = false;
  const std::string type = absl::StrCat("tensor<", result.Dimensions(), ">");
  const std::string folded =
      function.Let("linalg.reduce { ", ArithmeticName(op, IsFloat(x.dtype)), " } ins(", terms.name,
                   " : ", terms.Type(), ") outs(", Fill(identity, type), " : ", type,
                   ") dimensions = [", terms.sides[0] ? side : 0, "]");
  return result.Named(result.is_scalar() ? function.Let("tensor.extract ", folded, "[] : ", type)
                                         : folded);
}

Tiles Repeat(const Int& begin, const Int& end, const Int& stride, const Tiles& state,
             absl::FunctionRef<Tiles(const Int&, const Tiles&)> step) {
  const auto named = [&](const Function::Names& names) {
    Tiles values;
    for (int i = 0; i < names.size(); ++i) values.push_back(state[i].Named(names[i]));
    return values;
  };
  Function::Names types;
  for (const Tile& x : state) types.push_back(x.Type());
  return named(begin.function->For(begin, end, stride, NamesOf(state), types,
                                   [&](const Int& counter, const Function::Names& carried) {
                                     Tiles next = step(counter, named(carried));
                                     for (int i = 0; i < next.size(); ++i)
                                       next[i] = Spread(next[i], state[i].sides);
                                     return NamesOf(next);
                                   }));
}

Tiles Repeat(const Int& count, Tiles state,
             absl::FunctionRef<Tiles(const Int&, const Tiles&)> step) {
  if (!state.empty()) Unify(state);
  return Repeat(count.function->Size(0), count, count.function->Size(1), state, step);
}

std::string Slice(const Function::Names& sizes) {
  const bool is_matrix = sizes.size() == 2;
  return absl::StrCat(is_matrix ? "[0, 0] [" : "[0] [", absl::StrJoin(sizes, ", "),
                      is_matrix ? "] [1, 1]" : "] [1]");
}

Window::Window(const Tile& tile, const Extents& extents) : type("tensor<") {
  Function::Names sizes;
  for (int side : {0, 1}) {
    if (!tile.sides[side]) continue;
    is_whole &= extents[side].constant == tile.function->tile_size()[side];
    sizes.push_back(extents[side].InList());
    absl::StrAppend(&type, extents[side].InType(), "x");
  }
  absl::StrAppend(&type, TypeName(tile.dtype), ">");
  slice = Slice(sizes);
}

std::string Window::Extract(const Tile& tile) const {
  if (is_whole) return tile.name;
  return tile.function->Let("tensor.extract_slice ", tile.name, slice, " : ", tile.Type(), " to ",
                            type);
}

}  // namespace kiln::ascend
