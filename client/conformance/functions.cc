#include "client/conformance/functions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>

#include "absl/strings/str_cat.h"
#include "compiler/ir/builder.h"

namespace kiln::conformance {
namespace {

using Limits = std::numeric_limits<float>;

constexpr float kSpecial[] = {0.0f,
                              -0.0f,
                              1,
                              -1,
                              2,
                              0.5f,
                              -3,
                              Limits::infinity(),
                              -Limits::infinity(),
                              Limits::quiet_NaN(),
                              Limits::min(),
                              Limits::denorm_min(),
                              Limits::max(),
                              Limits::lowest()};

constexpr Function kFunctions[] = {
    {"Div", 2, [](double x, double y) { return x / y; }, 0.5},
    {"Sqrt", 1, [](double x, double) { return std::sqrt(x); }, 0.5},
    {"Rsqrt", 1, [](double x, double) { return 1 / std::sqrt(x); }},
    {"Exp", 1, [](double x, double) { return std::exp(x); }},
    {"Expm1", 1, [](double x, double) { return std::expm1(x); }},
    {"Log", 1, [](double x, double) { return std::log(x); }},
    {"Log1p", 1, [](double x, double) { return std::log1p(x); }},
    {"Pow", 2, [](double x, double y) { return std::pow(x, y); }},
    {"Tanh", 1, [](double x, double) { return std::tanh(x); }},
    {"Sigmoid", 1, [](double x, double) { return 1 / (1 + std::exp(-x)); }},
    {"Erf", 1, [](double x, double) { return std::erf(x); }},
    {"Sin", 1, [](double x, double) { return std::sin(x); }},
    {"Cos", 1, [](double x, double) { return std::cos(x); }},
    {"Atan", 1, [](double x, double) { return std::atan(x); }},
};

double Ulps(float got, double want) {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(got) || std::isnan(want)) return std::isnan(got) == std::isnan(want) ? 0 : kWrong;
  if (got == 0 && std::signbit(got) != std::signbit(want)) return kWrong;
  // Infinity counts as the number after the largest.
  const auto finite = [](double x) { return std::clamp(x, -0x1p128, 0x1p128); };
  const int exponent = std::clamp(std::ilogb(want), -126, 127);
  return std::ldexp(std::abs(finite(got) - finite(want)), 23 - exponent);
}

}  // namespace

Graph Function::SymbolicGraph() const {
  Builder b;
  std::vector<Value> inputs;
  for (int i = 0; i < operands; ++i) {
    inputs.push_back(b.Input(absl::StrCat("x", i), {DType::kFloat32, {Dim::Symbol("N")}}));
  }
  b.Output(b.Add(op, inputs));
  return std::move(b).Finish().value();
}

std::vector<Tensor> Function::Inputs(int count) const {
  constexpr int kSpecials = std::size(kSpecial);
  std::mt19937 random;
  std::vector<Tensor> inputs;
  for (int operand = 0; operand < operands; ++operand) {
    inputs.push_back(Tensor::Allocate({DType::kFloat32, {count}}).value());
    const std::span<float> values = inputs.back().As<float>();
    for (int i = 0; i < count; ++i) {
      const auto bits = static_cast<uint32_t>(random());
      values[i] = i < kSpecials * kSpecials ? kSpecial[operand == 0 ? i % kSpecials : i / kSpecials]
                  : i < count / 2           ? std::bit_cast<float>(bits)
                                            : std::ldexp(static_cast<int32_t>(bits), -24 - i % 8);
    }
  }
  return inputs;
}

WorstError Function::Measure(std::span<const Tensor> inputs, const Tensor& result) const {
  WorstError worst;
  for (int64_t i = 0; i < result.elements(); ++i) {
    const float x = inputs.front().As<float>()[i];
    const float y = inputs.back().As<float>()[i];
    const float got = result.As<float>()[i];
    if (const double ulps = Ulps(got, exact(x, y)); ulps > worst.ulps) worst = {ulps, x, y, got};
  }
  return worst;
}

std::span<const Function> Functions() { return kFunctions; }

}  // namespace kiln::conformance
