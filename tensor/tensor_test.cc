#include "tensor/tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "absl/hash/hash.h"
#include "gmock/gmock.h"
#include "tensor/dim.h"
#include "tensor/target.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;

Dim D(std::string_view text) { return Dim::Parse(text).value(); }

TEST(DimTest, Simplifies) {
  const std::pair<const char*, const char*> kCases[] = {
      {"(a+b)*(a-b)", "a*a-b*b"},
      {"(64*a+64*b)//(a+b)", "64"},
      {"(a*a-b*b)//(a+b)", "a-b"},
      {"(4*a+6)//2", "2*a+3"},
      {"(2*a+1)//4", "a//2"},
      {"((a+1)//2+1)//2", "(a+3)//4"},
      {"(a+2-3)//2+1", "(a+1)//2"},
      {"a//0", "0"},
      {"-7//2", "-4"},
      {"min(a,a+1)", "a"},
      {"max(a,0)", "a"},
      {"min(a,a//2)", "a//2"},
      {"min(min(a,4),a)", "min(a,4)"},
      {"max(b,a) - max(a, b)", "0"},
      {"3-2*(a//b)", "-2*(a//b)+3"},
      {"min", "min"},
  };
  for (const auto& [text, simplest] : kCases) EXPECT_EQ(D(text).ToString(), simplest) << text;
}

TEST(DimTest, ExactQuotientRefusesRemainders) {
  EXPECT_EQ(D("6*a*b+3*b").ExactQuotient(D("2*a+1")), D("3*b"));
  EXPECT_FALSE(D("6*a+1").ExactQuotient(2));
  EXPECT_FALSE(D("a*a+b*b").ExactQuotient(D("a+b")));
  EXPECT_FALSE(Dim(4).ExactQuotient(D("a")));
  EXPECT_FALSE(D("a").ExactQuotient(0));
  EXPECT_FALSE(Dim(INT64_MIN).ExactQuotient(-1));
}

TEST(DimTest, OverflowAndBlowUpAreInvalid) {
  const Dim huge = INT64_MAX;
  for (const Dim& dim : {huge + 1, huge * 2, D("a") * huge * 2, FloorDiv(INT64_MIN, -1),
                         (huge + 1) * 0, Min(huge + 1, 0), (huge + 1) - (huge + 1)}) {
    EXPECT_FALSE(dim.is_valid() || dim.is_constant() || dim.IsProvablyNonNegative());
  }
  Dim power = D("a+b+c+d"), nest = D("a");
  for (int i = 0; i < 100; ++i) power = power * power, nest = FloorDiv(nest, D("b") + i);
  EXPECT_FALSE(power.is_valid());
  EXPECT_FALSE(nest.is_valid());
}

TEST(DimTest, ParseExplainsErrors) {
  const std::pair<std::string, const char*> kCases[] = {
      {"", "expected a number"},
      {"a/2", "expected +"},
      {"min(a)", "expected ','"},
      {"2a", "cannot start with a digit"},
      {"99999999999999999999", "overflows"},
      {std::string(9999, '('), "nests deeper"},
      {std::string(9999, '-'), "nests deeper"},
      {std::string(99999, 'a'), "limit"},
  };
  for (const auto& [text, error] : kCases) {
    EXPECT_THAT(Dim::Parse(text).status().message(), HasSubstr(error));
  }
}

// An expression, and its value by plain arithmetic.
struct Sample {
  Dim dim;
  int64_t value;
};

Sample RandomSample(std::mt19937& random, const std::array<int64_t, 3>& symbols, int depth) {
  if (depth == 0) {
    const int choice = random() % 6;
    const int64_t constant = static_cast<int>(random() % 13) - 4;
    if (choice >= 3) return {constant, constant};
    return {Dim::Symbol(std::string(1, 'a' + choice)), symbols[choice]};
  }
  const Sample x = RandomSample(random, symbols, depth - 1);
  const Sample y = RandomSample(random, symbols, random() % depth);
  switch (random() % 6) {
    case 0:
      return {x.dim + y.dim, x.value + y.value};
    case 1:
      return {x.dim - y.dim, x.value - y.value};
    case 2:
      return {x.dim * y.dim, x.value * y.value};
    case 3:
      return {Min(x.dim, y.dim), std::min(x.value, y.value)};
    case 4:
      return {Max(x.dim, y.dim), std::max(x.value, y.value)};
  }
  if (y.value == 0) return x;
  return {FloorDiv(x.dim, y.dim), std::lround(std::floor(1.0 * x.value / y.value))};
}

TEST(DimTest, RandomExpressionsKeepTheirValues) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    std::array<int64_t, 3> symbols;
    for (int64_t& symbol : symbols) symbol = random() % 9;
    const auto [dim, value] = RandomSample(random, symbols, 1 + trial % 5);
    ASSERT_EQ(dim.Substitute([&](std::string_view name) { return symbols[name[0] - 'a']; }), value)
        << dim.ToString();
    ASSERT_TRUE(value >= 0 || !dim.IsProvablyNonNegative()) << dim.ToString();
    ASSERT_EQ(D(dim.ToString()), dim);
    ASSERT_EQ(absl::HashOf(D(dim.ToString())), absl::HashOf(dim));
    ASSERT_EQ((dim * D("2*a-b+1")).ExactQuotient(D("2*a-b+1")), dim);
  }
}

TEST(TensorTest, HalvesRoundToNearestEven) {
  for (const auto [dtype, infinity] :
       {std::pair(DType::kFloat16, 0x7c00), {DType::kBfloat16, 0x7f80}}) {
    const Tensor tensor = Tensor::Allocate({dtype}).value();
    uint16_t& bits = tensor.As<uint16_t>()[0];
    const auto decode = [&](int pattern) { return bits = pattern, tensor.GetReal(0); };
    const auto encode = [&](double value) { return tensor.SetReal(0, value), bits; };
    for (int low = 0; low < infinity; ++low) {
      const double step =
          low + 1 < infinity ? decode(low + 1) - decode(low) : decode(low) - decode(low - 1);
      const double middle = decode(low) + step / 2;
      ASSERT_EQ(encode(-decode(low)), low | 0x8000);
      ASSERT_EQ(encode(std::nextafter(middle, 0)), low);
      ASSERT_EQ(encode(middle), low + low % 2);
      ASSERT_EQ(encode(std::nextafter(middle, INFINITY)), low + 1);
    }
    EXPECT_EQ(decode(dtype == DType::kFloat16 ? 0x3e00 : 0x3fc0), 1.5);
    EXPECT_EQ(encode(1e300), infinity);
    EXPECT_TRUE(std::isnan(decode(encode(NAN))));
  }
}

TEST(TensorTest, ConvertsAsCastDoes) {
  const auto from_real = [](DType dtype, double value) {
    const Tensor tensor = Tensor::Allocate({dtype}).value();
    return tensor.SetReal(0, value), tensor.GetInteger(0);
  };
  const auto from_integer = [](DType dtype, int64_t value) {
    const Tensor tensor = Tensor::Allocate({dtype}).value();
    return tensor.SetInteger(0, value), tensor.GetInteger(0);
  };
  EXPECT_EQ(from_real(DType::kInt8, -300), -128);
  EXPECT_EQ(from_real(DType::kInt32, -2.9), -2);
  EXPECT_EQ(from_real(DType::kInt64, 1e30), INT64_MAX);
  EXPECT_EQ(from_real(DType::kUint64, 1e30), -1);
  EXPECT_EQ(from_real(DType::kUint8, NAN), 0);
  EXPECT_EQ(from_real(DType::kBool, 0.5), 1);
  EXPECT_EQ(from_integer(DType::kUint8, 257), 1);
  // Just above a tie, by less than a double can hold.
  constexpr int64_t kPower = int64_t{1} << 60;
  EXPECT_EQ(from_integer(DType::kBfloat16, kPower + (kPower >> 8) + 1), kPower + (kPower >> 7));
}

TEST(TensorTest, AllocatesZeroedAlignedMemory) {
  for (const int64_t size : {0, 3, 5 << 20}) {
    const Tensor tensor = Tensor::Allocate({DType::kUint8, {size}}).value();
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % 64, 0);
    EXPECT_EQ(tensor.bytes().find_first_not_of('\0'), std::string_view::npos);
  }
  for (const Shape& shape :
       {Shape{D("n")}, Shape{-1, -1}, Shape{INT64_MAX, 2}, Shape{int64_t{1} << 58}}) {
    EXPECT_FALSE(Tensor::Allocate({DType::kFloat32, shape}).ok());
  }
}

TEST(NamesTest, ParseInAnyCase) {
  EXPECT_EQ(ParseDType("BFloat16").value(), DType::kBfloat16);
  EXPECT_EQ(ParseTarget("CPU-avx2").value(), Target::kAvx2);
  EXPECT_FALSE(ParseTarget("cpu").ok());
  EXPECT_NE(HostCanRun(Target::kAarch64), HostCanRun(Target::kX86_64));
}

}  // namespace
}  // namespace kiln
