#include <iterator>
#include <numbers>

#include "compiler/ascend/functions.h"
#include "compiler/series.h"

namespace kiln::ascend {
namespace {

// Below this a quadrant has at most 12 bits.
constexpr double kLargeAngle = 4096;
// pi/2 in pieces of 12 bits and a rest.
constexpr double kHalfPi[] = {0x1.92p0, 0x1fbp-20, 0x544p-32, 0x42dp-44, 0x1.8469898ccp-48};
// The fraction of 2/pi in digits of 12 bits.
constexpr int kTwoOverPi[] = {0xa2f, 0x983, 0x6e4, 0xe44, 0x152, 0x9fc, 0x275, 0x7d1,
                              0xf53, 0x4dd, 0xc0d, 0xb62, 0x959, 0x93c, 0x439, 0x041};

// An angle as quadrant * pi/2 + offset, up to whole turns.
struct Reduced {
  Tile offset;
  Tile quadrant;
};

Tile Nearest(const Tile& x) { return Apply("math.roundeven", {x}); }

// For whole numbers.
Tile Modulo(const Tile& x, double n) { return x - RoughFloor(x * (1 / n)) * n; }

// Multiplies by 2/pi digit by digit, exactly, setting whole quadrants aside as they appear.
Reduced ReduceLarge(const Tile& angle, const Int& digits) {
  const auto step = [&](const Int& i, const Tiles& state) -> Tiles {
    const Tile position = Tile::FromInt(i, DType::kInt32);
    Tile digit = angle.Like(kTwoOverPi[0]);
    for (int j = 1; j < std::size(kTwoOverPi); ++j)
      digit = Select(position == j, kTwoOverPi[j], digit);
    const Tile scaled = state[0] * 0x1p-12;
    Tile quadrant = state[1];
    Pair fraction{state[2], state[3]};
    const Pair parts = Split(scaled);
    for (const Tile& part : {parts.high, parts.low}) {
      const Tile product = part * digit;
      const Tile whole = Nearest(product);
      const Pair sum = ExactSum(fraction.high, product - whole);
      const Tile carry = Nearest(sum.high);
      quadrant = quadrant + Modulo(whole, 4) + carry;
      fraction = {sum.high - carry, fraction.low + sum.low};
    }
    return {scaled, quadrant, fraction.high, fraction.low};
  };
  const Tiles last = Repeat(digits, {angle, 0, 0, 0}, step);
  return {(last[2] + last[3]) * (std::numbers::pi / 2), last[1]};
}

// How many digits the tile needs: none, unless it has a large angle.
Int DigitsFor(const Tile& is_large) {
  Function& function = *is_large.function;
  const Tile none = Tile::FromBits(function, DType::kFloat32, 0);
  Tile digits = Select(is_large, std::size(kTwoOverPi), none);
  for (int side : {1, 0}) {
    if (digits.sides[side])
      digits = Fold(Op::kMaximum, digits, none, side, function.Size(function.tile_size()[side]));
  }
  return {&function,
          function.Let("arith.index_cast ", Convert("arith.fptosi", digits, DType::kInt32).name,
                       " : i32 to index")};
}

Reduced Reduce(const Tile& angle) {
  const Tile is_large = angle >= kLargeAngle;
  const Reduced large = ReduceLarge(angle, DigitsFor(is_large));
  const Tile quadrant = RoughFloor(angle * (2 / std::numbers::pi) + 0.5);
  Tile offset = angle;
  for (double piece : kHalfPi) offset = offset - quadrant * piece;
  return {Select(is_large, large.offset, offset), Select(is_large, large.quadrant, quadrant)};
}

Tile Sine(const Tile& r, const Tile& quadrant) {
  const Tile z = r * r;
  const Tile sine = r * z * Polynomial(z, series::kSine) + r;
  const Tile cosine = z * Polynomial(z, series::kCosine) + 1;
  const Tile upright = Select(Modulo(quadrant, 2) == 0, sine, cosine);
  return Select(Modulo(quadrant, 4) < 2, upright, -upright);
}

}  // namespace

Tile Sin(const Tile& x) {
  const auto [offset, quadrant] = Reduce(Abs(x));
  return Sine(offset, quadrant) * CopySign(x.Like(1), x);
}

Tile Cos(const Tile& x) {
  const auto [offset, quadrant] = Reduce(Abs(x));
  return Sine(offset, quadrant + 1);
}

Tile Atan(const Tile& x) {
  const Tile a = Abs(x);
  const Tile steep = a > 1;
  const Tile t = Select(steep, 1 / a, a);
  const Tile z = t * t;
  const Tile angle = t * z * Polynomial(z, series::kArctangent) + t;
  return CopySign(Select(steep, std::numbers::pi / 2 - angle, angle), x);
}

}  // namespace kiln::ascend
