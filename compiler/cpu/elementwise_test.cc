#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <random>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "compiler/cpu/testing/exact_arithmetic.h"
#include "compiler/cpu/testing/step_tester.h"
#include "gtest/gtest.h"

ABSL_FLAG(int64_t, stride, 200003, "Between the float32 bit patterns swept; 1 tries them all.");

namespace kiln::cpu {
namespace {

using enum DType;
using enum Op;

constexpr DType kIntegers[] = {kInt8, kInt16, kInt32, kInt64, kUint8, kUint16, kUint32, kUint64};
constexpr DType kFloats[] = {kFloat32, kFloat64};
constexpr DType kReals[] = {kBool,   kInt8,   kInt16,   kInt32,    kInt64,   kUint8,  kUint16,
                            kUint32, kUint64, kFloat16, kBfloat16, kFloat32, kFloat64};
constexpr double kExact = 0;
constexpr double kApproximate = 4;

// Checks the case on every target, and returns the worst error.
double Check(const ElementwiseCase& test, double tolerance, const Elements& x,
             const Elements& y = {}) {
  const auto last = [&](size_t i) {
    return Decode(test.type, test.constant.value_or(y.empty() ? 0 : y[i]));
  };
  std::vector<long double> exact(x.size());
  for (size_t i = 0; i < x.size(); ++i)
    exact[i] = ExactResult(test, Decode(test.type, x[i]), last(i));
  const bool either_zero = test.op == kMaximum || test.op == kMinimum;
  double worst = 0;
  for (const Target target : kAllTargets) {
    const std::optional<Elements> result = Apply(target, test, x, y);
    for (size_t i = 0; result && i < x.size(); ++i) {
      const long double actual = Decode(test.result_type, (*result)[i]);
      if (either_zero && actual == exact[i]) continue;
      const double error = UlpError(test.result_type, actual, exact[i]);
      worst = std::max(worst, error);
      if (error <= tolerance) continue;
      ADD_FAILURE() << absl::StrFormat(
          "%s: op %d on %s (%.20g, %.20g) gave %s %.20g, not %.20g: %.2f ULP", Name(target),
          test.op, Name(test.type), Decode(test.type, x[i]), last(i), Name(test.result_type),
          actual, exact[i], error);
      break;
    }
  }
  return worst;
}

Elements SpecialValues(DType type) {
  if (IsHalf(type)) return {0, 0x8000, 0x7c00, 0xfc00, 0x7f80, 0xff80, 0x7fff};
  std::vector<long double> magnitudes = {0, 1, 2, 3, 7, 10, 127, 128, 255, 0x1p15, 0x1p31, 0x1p63};
  if (IsFloat(type)) {
    magnitudes.insert(magnitudes.end(),
                      {0.1, 0.5, 1.5, 2.5, 1 - 0x1p-24, 1 + 0x1p-23, 1 - 0x1p-53, 1 + 0x1p-52, M_PI,
                       M_PI_2, 65504, 65520, 88.72, 88.73, 103.9, 709.78, 745.1, 0x1p20, 0x1p23 + 1,
                       0x1p32, 0x1p52 + 1, 0x1p64, 1e9, 1e30, 0x1p-149, 0x1p-126, 0x1.fffffep127,
                       0x1p-1074, 0x1p-1022, 0x1.fffffffffffffp1023,
                       // The float64 nearest to a multiple of pi/2.
                       0x1.6ac5b262ca1ffp849, INFINITY, NAN});
  } else {
    magnitudes.insert(magnitudes.end(), {0x1p15 - 1, 0x1p31 - 1, 0x1p63L - 1});
  }
  Elements values;
  for (const long double magnitude : magnitudes) {
    values.insert(values.end(), {Encode(type, magnitude), Encode(type, -magnitude)});
  }
  return values;
}

// Arbitrary bits, and numbers of everyday sizes.
Elements RandomValues(DType type, int64_t count, int seed) {
  std::mt19937_64 random(seed);
  Elements values(count);
  for (uint64_t& value : values) {
    const auto bits = static_cast<int64_t>(random());
    if (!IsFloat(type) || IsHalf(type)) {
      value = bits >> random() % 64;
    } else {
      const int scale = static_cast<int>(random() % 32) - 10;
      value = random() % 4 == 0 ? bits : Encode(type, std::ldexp(bits, scale % 12 - 63));
    }
  }
  return values;
}

Elements Samples(DType type, int64_t count = 1000) {
  Elements values = SpecialValues(type);
  for (const uint64_t value : RandomValues(type, count, 1)) values.push_back(value);
  return values;
}

double CheckPairs(Op op, DType type, double tolerance = kExact, int64_t count = 2000) {
  Elements x = RandomValues(type, count, 2);
  Elements y = RandomValues(type, count, 3);
  const Elements special = SpecialValues(type);
  for (const uint64_t value : special) {
    x.insert(x.end(), special.size(), value);
    y.insert(y.end(), special.begin(), special.end());
  }
  return Check({op, type, IsComparison(op) ? kBool : type, 2}, tolerance, x, y);
}

void CheckConstant(Op op, DType type, long double constant, double tolerance = kExact) {
  Check({op, type, type, 2, Encode(type, constant)}, tolerance, Samples(type));
}

int64_t SweepLength() { return (int64_t{1} << 32) / absl::GetFlag(FLAGS_stride); }

struct Function {
  const char* name;
  Op op;
};

class ElementaryFunctionTest : public testing::TestWithParam<Function> {};

TEST_P(ElementaryFunctionTest, Float32) {
  const ElementwiseCase test = {GetParam().op, kFloat32, kFloat32};
  double worst = Check(test, kApproximate, Samples(kFloat32));
  const int64_t stride = absl::GetFlag(FLAGS_stride);
  for (uint64_t bits = 0; bits <= UINT32_MAX && !HasFailure();) {
    Elements batch;
    for (; bits <= UINT32_MAX && batch.size() < 1 << 20; bits += stride) batch.push_back(bits);
    worst = std::max(worst, Check(test, kApproximate, batch));
  }
  std::cout << GetParam().name << " float32: " << worst << " ULP\n";
}

TEST_P(ElementaryFunctionTest, Float64) {
  const Elements x = Samples(kFloat64, std::min<int64_t>(SweepLength() / 4, 1 << 22));
  const double worst = Check({GetParam().op, kFloat64, kFloat64}, kApproximate, x);
  std::cout << GetParam().name << " float64: " << worst << " ULP\n";
}

INSTANTIATE_TEST_SUITE_P(, ElementaryFunctionTest,
                         testing::ValuesIn<std::vector<Function>>({{"Rsqrt", kRsqrt},
                                                                   {"Exp", kExp},
                                                                   {"Expm1", kExpm1},
                                                                   {"Log", kLog},
                                                                   {"Log1p", kLog1p},
                                                                   {"Tanh", kTanh},
                                                                   {"Sigmoid", kSigmoid},
                                                                   {"Erf", kErf},
                                                                   {"Erfc", kErfc},
                                                                   {"Sin", kSin},
                                                                   {"Cos", kCos},
                                                                   {"Atan", kAtan}}),
                         [](const auto& info) { return info.param.name; });

TEST(ElementwiseTest, LandmarksAreExact) {
  for (const DType type : kFloats) {
    const Elements landmarks = {Encode(type, 0),        Encode(type, -0.0),  Encode(type, 1e4),
                                Encode(type, -1e4),     Encode(type, -3e38), Encode(type, INFINITY),
                                Encode(type, -INFINITY)};
    for (const Op op : {kExp, kExpm1, kTanh, kSigmoid, kErf, kErfc})
      Check({op, type, type}, kExact, landmarks);
    Check({kCos, type, type}, kExact, {Encode(type, 0)});
  }
}

TEST(ElementwiseTest, Pow) {
  for (const DType type : kFloats) {
    const int64_t count = std::min<int64_t>(SweepLength() / 4, 1 << 22);
    double worst = CheckPairs(kPow, type, kApproximate, count);
    // Results from all over the range, where the logarithm's error counts most.
    std::mt19937_64 random(4);
    std::uniform_real_distribution<double> unit(-1, 1);
    Elements x, y;
    for (int64_t i = 0; i < count; ++i) {
      const double logarithm = std::ldexp(unit(random), 2 - static_cast<int>(random() % 8));
      x.push_back(Encode(type, std::exp(logarithm)));
      y.push_back(Encode(type, unit(random) * (type == kFloat32 ? 104 : 746) / logarithm));
    }
    worst = std::max(worst, Check({kPow, type, type, 2}, kApproximate, x, y));
    std::cout << "Pow " << Name(type) << ": " << worst << " ULP\n";
  }
}

TEST(ElementwiseTest, FloatArithmetic) {
  for (const DType type : kFloats) {
    for (const Op op : {kNeg, kAbs, kSign, kFloor, kCeil, kRound, kTrunc, kSqrt}) {
      Check({op, type, type}, kExact, Samples(type));
    }
    for (const Op op : {kAdd, kSub, kMul, kDiv, kFloorDiv, kMod, kFloorMod, kMaximum, kMinimum})
      CheckPairs(op, type);
  }
}

TEST(ElementwiseTest, IntegerArithmetic) {
  for (const DType type : kIntegers) {
    for (const Op op : {kNeg, kAbs, kSign}) Check({op, type, type}, kExact, Samples(type));
    for (const Op op :
         {kAdd, kSub, kMul, kDiv, kFloorDiv, kMod, kFloorMod, kPow, kMaximum, kMinimum})
      CheckPairs(op, type);
  }
}

TEST(ElementwiseTest, Comparisons) {
  for (const DType type : {kBool, kInt8, kUint16, kInt64, kUint64, kFloat32, kFloat64}) {
    for (const Op op : {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual})
      CheckPairs(op, type, kExact, 100);
  }
}

TEST(ElementwiseTest, Bools) {
  Check({kLogicalNot, kBool, kBool}, kExact, {0, 1});
  for (const Op op : {kLogicalAnd, kLogicalOr, kAdd, kSub, kMul, kMaximum, kMinimum}) {
    Check({op, kBool, kBool, 2}, kExact, {0, 0, 1, 1}, {0, 1, 0, 1});
  }
}

TEST(ElementwiseTest, ConstantOperands) {
  for (const DType type : kFloats) {
    for (const double y : {0., 1., 2., 3., 4., -1., -2., .5, -.5, 1.7, 5., -7., 1.5, -2.5, 64.})
      CheckConstant(kPow, type, y, kApproximate);
    for (const double y : {-8., 3., 0., 0x1p-149}) CheckConstant(kDiv, type, y);
    for (const float y : {0.f, NAN}) CheckConstant(kMaximum, type, y);
    CheckConstant(kMinimum, type, 6);
    CheckConstant(kFloorMod, type, -0.3);
  }
  for (const DType type : {kInt8, kUint32, kInt64}) {
    for (const int y : {0, -1, 7, -8}) {
      for (const Op op : {kFloorDiv, kMod, kPow}) CheckConstant(op, type, y);
    }
  }
}

// Numbers at and just beside the ties of narrower types, where rounding twice goes wrong.
Elements NearTies(DType type) {
  Elements values;
  for (const int kept_bits : {8, 11, 24, 53}) {
    for (int exponent = IsFloat(type) ? -140 : kept_bits; exponent < 64; ++exponent) {
      for (const int halves : {1, 3}) {
        const long double tie = std::ldexp(1 + std::ldexp(1.0L * halves, -kept_bits), exponent);
        for (const uint64_t bits : {Encode(type, tie), Encode(type, -tie)}) {
          values.insert(values.end(), {bits - 1, bits, bits + 1});
        }
      }
    }
  }
  return values;
}

TEST(ElementwiseTest, CastsRoundOnce) {
  for (const DType from : kReals) {
    Elements x = Samples(from, 300);
    if (ByteSize(from) >= 4) std::ranges::copy(NearTies(from), std::back_inserter(x));
    for (const DType to : kReals) {
      Check({kCast, from, to}, kExact, x);
    }
  }
}

TEST(ElementwiseTest, EveryHalfWidensAndEveryTieNarrows) {
  for (const DType half : {kFloat16, kBfloat16}) {
    Elements all, ties;
    for (uint64_t bits = 0; bits < 1 << 16; ++bits) {
      all.push_back(bits);
      ties.push_back(Encode(kFloat32, (Decode(half, bits) + Decode(half, bits + 1)) / 2));
    }
    Check({kCast, half, kFloat32}, kExact, all);
    Check({kCast, kFloat32, half}, kExact, ties);
  }
}

TEST(ElementwiseTest, ComplexPartsLieInMemoryOrder) {
  const Elements real = {Encode(kFloat32, 1.5)};
  const Elements imaginary = {Encode(kFloat32, -2)};
  for (const Target target : kAllTargets) {
    const auto complex = Apply(target, {kComplex, kFloat32, kComplex64, 2}, real, imaginary);
    if (!complex) continue;
    EXPECT_EQ(complex->front(), real[0] | imaginary[0] << 32);
    EXPECT_EQ(Apply(target, {kCReal, kComplex64, kFloat32}, *complex, {}), real);
    EXPECT_EQ(Apply(target, {kCImag, kComplex64, kFloat32}, *complex, {}), imaginary);
  }
}

}  // namespace
}  // namespace kiln::cpu

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  absl::ParseCommandLine(argc, argv);
  return RUN_ALL_TESTS();
}
