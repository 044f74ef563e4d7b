// Arithmetic, comparisons, casts and activations.

#include <cmath>
#include <string>

#include "compiler/onnx/element_type.h"
#include "compiler/onnx/mappings/mapping.h"

namespace kiln::onnx_import {
namespace {

Value NumberLike(Value x, double number) { return x.builder->Scalar(x.dtype(), number); }

Value CastTo(Call& call, DType dtype) {
  // These two concern only 8-bit floats.
  call.Ignore("saturate");
  call.Ignore("round_mode");
  return Cast(call[0], dtype);
}

absl::StatusOr<Value> MapCast(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ElementType(call.Int("to", 0)));
  return CastTo(call, dtype);
}

// The exponent may have another type than the base, and must not be rounded to it.
Value Pow(Call& call) {
  const DType base = call[0].dtype(), exponent = call[1].dtype();
  DType common = base;
  if (base != exponent && (IsInteger(base) ? IsFloat(exponent) : exponent == DType::kFloat64)) {
    common = DType::kFloat64;
  } else if (base != exponent && IsHalf(base)) {
    common = DType::kFloat32;
  }
  return Cast(call.Add("Pow", {Cast(call[0], common), Cast(call[1], common)}), base);
}

Mapping Chain(std::string_view op, std::string_view binary) {
  return {op, {1, Arity::kAny}, [=](Call& call) {
            const std::vector<Value> x = call.inputs();
            Value result = x[0];
            for (size_t i = 1; i < x.size(); ++i) result = call.Add(binary, {result, x[i]});
            return result;
          }};
}

absl::StatusOr<Value> BitShift(Call& call) {
  const std::string direction = call.Text("direction", "");
  if (direction != "LEFT" && direction != "RIGHT")
    return Invalid("direction must be LEFT or RIGHT");
  return call.Add(direction == "LEFT" ? "LeftShift" : "RightShift", call.inputs());
}

Value Clip(Call& call) {
  Value y = call[0];
  for (const int input : {1, 2}) {
    const std::optional<double> number = call.Find<double>(input == 1 ? "min" : "max");
    if (!number && !call.Has(input)) continue;
    const Value bound = call.Has(input) ? Reshape(call[input], {}) : NumberLike(y, *number);
    y = call.Add(input == 1 ? "Maximum" : "Minimum", {y, bound});
  }
  return y;
}

Value IsInf(Call& call) {
  const bool negative = call.Flag("detect_negative", true);
  const bool positive = call.Flag("detect_positive", true);
  if (negative && positive) return call.Add("IsInf", {call[0]});
  // Nothing equals a NaN.
  const double wanted = positive ? INFINITY : negative ? -INFINITY : NAN;
  return call.Add("Equal", {call[0], NumberLike(call[0], wanted)});
}

absl::StatusOr<Value> Gelu(Call& call) {
  const std::string form = call.Text("approximate", "none");
  if (form != "none" && form != "tanh") return Invalid("approximate must be none or tanh");
  return call.Add(form == "none" ? "ExactGeLU" : "GeLU", {call[0]});
}

Value Celu(Call& call) {
  const double alpha = call.Real("alpha", 1);
  return call.Add("ScaledElu", {call[0]}, {{"alpha", alpha}, {"input_scale", 1 / alpha}});
}

Value Selu(Call& call) {
  return call.Add(
      "ScaledElu", {call[0]},
      {{"alpha", call.Real("alpha", 1.67326319F)}, {"scale", call.Real("gamma", 1.05070102F)}});
}

Value Shrink(Call& call) {
  const DType dtype = call[0].dtype();
  const Value real = IsFloat(dtype) ? call[0] : Cast(call[0], DType::kFloat64);
  return Cast(call.Add("Shrink", {real},
                       {{"threshold", call.Real("lambd", 0.5)}, {"bias", call.Real("bias", 0)}}),
              dtype);
}

Value HardSigmoid(Call& call) {
  return call.Add("HardSigmoid", {call[0]},
                  {{"alpha", call.Real("alpha", 0.2F)}, {"beta", call.Real("beta", 0.5)}});
}

Value LeakyRelu(Call& call) {
  return call.Add("LeakyReLU", {call[0], NumberLike(call[0], call.Real("alpha", 0.01F))});
}

// An op whose one parameter, alpha, is 1 by default.
Mapping WithAlpha(std::string_view op, std::string_view name, std::string_view parameter) {
  return {op, 1, [=](Call& call) {
            return call.Add(name, {call[0]}, {{std::string(parameter), call.Real("alpha", 1)}});
          }};
}

bool IsZero(const Tensor* literal) {
  return literal != nullptr && literal->elements() == 1 && literal->GetReal(0) == 0;
}

absl::StatusOr<Value> Dropout(Call& call) {
  call.Ignore("ratio");
  call.Ignore("seed");
  if (call.Has(2) && !IsZero(call.Literal(2)) && !(call.Has(1) && IsZero(call.Literal(1)))) {
    return absl::UnimplementedError(
        "training_mode must be a constant false: there are no random numbers");
  }
  const DType mask = call.opset() >= 10 ? DType::kBool : call[0].dtype();
  return call.Add("MakeTuple",
                  {call[0], BroadcastTo(call.builder().Scalar(mask, 1), call[0].shape())});
}

}  // namespace

std::vector<Mapping> ElementwiseMappings() {
  std::vector<Mapping> mappings = {
      Same("And", 2, "LogicalAnd"),
      Same("Or", 2, "LogicalOr"),
      Same("Xor", 2, "NotEqual"),
      Same("Not", 1, "LogicalNot"),
      Same("GreaterOrEqual", 2, "GreaterEqual"),
      Same("LessOrEqual", 2, "LessEqual"),
      Same("IsNaN", 1, "IsNan"),
      Same("Where", 3, "Select"),
      Same("Sum", {1, Arity::kAny}, "AddN"),
      Same("Mean", {1, Arity::kAny}, "MeanN"),
      Same("HardSwish", 1, "HSwish"),
      Same("PRelu", 2, "LeakyReLU"),
      Chain("Max", "Maximum"),
      Chain("Min", "Minimum"),
      WithAlpha("Elu", "ScaledElu", "alpha"),
      WithAlpha("Swish", "Swish", "alpha"),
      WithAlpha("ThresholdedRelu", "ThresholdedReLU", "threshold"),
      {"Identity", 1, [](Call& call) { return call[0]; }},
      {"Cast", 1, MapCast},
      {"CastLike", 2, [](Call& call) { return CastTo(call, call[1].dtype()); }},
      {"Mod", 2,
       [](Call& call) { return call.Add(call.Flag("fmod") ? "Mod" : "FloorMod", call.inputs()); }},
      {"Pow", 2, Pow},
      {"BitShift", 2, BitShift},
      {"Clip", {1, 3}, Clip},
      {"IsInf", 1, IsInf},
      {"Gelu", 1, Gelu},
      {"Celu", 1, Celu},
      {"Selu", 1, Selu},
      {"Shrink", 1, Shrink},
      {"HardSigmoid", 1, HardSigmoid},
      {"LeakyRelu", 1, LeakyRelu},
      {"Dropout", {1, 3}, Dropout},
  };
  for (const char* op :
       {"Abs",  "Acos",     "Acosh",      "Asin", "Asinh", "Atan",    "Atanh", "BitwiseNot",
        "Ceil", "Cos",      "Cosh",       "Erf",  "Exp",   "Expm1",   "Floor", "Log1p",
        "Mish", "Neg",      "Reciprocal", "Relu", "Round", "Sigmoid", "Sign",  "Sin",
        "Sinh", "Softplus", "Softsign",   "Sqrt", "Tan",   "Tanh"}) {
    mappings.push_back(Same(op, 1));
  }
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Equal", "Greater", "Less", "BitwiseAnd",
                         "BitwiseOr", "BitwiseXor"}) {
    mappings.push_back(Same(op, 2));
  }
  return mappings;
}

}  // namespace kiln::onnx_import
