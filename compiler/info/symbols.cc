#include "compiler/info/symbols.h"

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/graph.h"

namespace kiln::info {
namespace {

// The position of the first comma outside parentheses.
size_t FindSeparator(std::string_view arguments) {
  int depth = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    depth += (arguments[i] == '(') - (arguments[i] == ')');
    if (depth == 0 && arguments[i] == ',') return i;
  }
  return arguments.npos;
}

}  // namespace

Symbols::Symbols(const Json& root, std::span<const Dim> bindings) {
  for (size_t i = 0; i < bindings.size(); ++i) values_[absl::StrCat("s", i)] = bindings[i];
  for (const Json& symbol : root["symbols"].children()) {
    const absl::StatusOr<Dim> dim = Dim::Parse(symbol.text());
    if (dim.ok()) values_.try_emplace(symbol.text(), *dim);
  }
  for (const Json& entry : root["symbol_calc_expr"].children())
    expressions_[entry.key()] = entry.text();
}

absl::StatusOr<Shape> Symbols::DeclareInput(const TensorDesc& input, int position) {
  Shape shape;
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    Dim dim = input.shape[axis].integer();
    if (dim == kUnknownDim && input.symbolic_shape.empty()) {
      dim = Dim::Symbol(absl::StrCat("input", position, "_dim", axis));
    } else if (dim == kUnknownDim) {
      ABSL_ASSIGN_OR_RETURN(dim, Dim::Parse(input.symbolic_shape[axis].text()));
      dim = dim.Substitute([&](std::string_view name) {
        return *values_.try_emplace(name, Dim::Symbol(name)).first->second;
      });
    }
    shape.push_back(dim);
  }
  return shape;
}

Shape Symbols::Declared(const TensorDesc& tensor) {
  Shape shape;
  shape.reserve(tensor.shape.size());
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    Dim& dim = shape.emplace_back(tensor.shape[axis].integer());
    if (dim == kUnknownDim && !tensor.symbolic_shape.empty()) {
      dim = Evaluate(tensor.symbolic_shape[axis].text()).value_or(kUnknownDim);
    }
  }
  return shape;
}

void Symbols::Learn(const TensorDesc& tensor, const Shape& inferred) {
  for (size_t axis = 0; axis < tensor.symbolic_shape.size(); ++axis) {
    if (tensor.shape[axis].integer() != kUnknownDim) continue;
    std::optional<Dim>& value = values_[tensor.symbolic_shape[axis].text()];
    if (!value) value = inferred[axis];
  }
}

std::optional<Dim> Symbols::Evaluate(std::string_view expression, int depth) {
  if (depth > kMaxNestingDepth) return std::nullopt;
  expression = absl::StripAsciiWhitespace(expression);
  if (expression.starts_with("Scalar") && expression.ends_with(')')) {
    return EvaluateCall(expression, depth);
  }
  const absl::StatusOr<Dim> parsed = Dim::Parse(expression);
  if (!parsed.ok()) return std::nullopt;
  bool known = true;
  const Dim value = parsed->Substitute([&](std::string_view symbol) {
    const std::optional<Dim> found = Lookup(symbol, depth);
    known &= found.has_value();
    return found.value_or(0);
  });
  return known && value.is_valid() ? std::optional(value) : std::nullopt;
}

std::optional<Dim> Symbols::EvaluateCall(std::string_view call, int depth) {
  const std::string_view function = call.substr(0, call.find('('));
  if (function.size() == call.size()) return std::nullopt;
  const std::string_view arguments =
      call.substr(function.size() + 1, call.size() - function.size() - 2);
  const size_t comma = FindSeparator(arguments);
  if (comma == arguments.npos) return std::nullopt;
  const std::optional<Dim> a = Evaluate(arguments.substr(0, comma), depth + 1);
  const std::optional<Dim> b = Evaluate(arguments.substr(comma + 1), depth + 1);
  if (!a || !b) return std::nullopt;
  if (function == "ScalarAdd") return *a + *b;
  if (function == "ScalarSub") return *a - *b;
  if (function == "ScalarMul") return *a * *b;
  if (function == "ScalarDiv" || function == "ScalarFloorDiv") return FloorDiv(*a, *b);
  if (function == "ScalarCeilDiv") return CeilDiv(*a, *b);
  if (function == "ScalarMax") return Max(*a, *b);
  if (function == "ScalarMin") return Min(*a, *b);
  return std::nullopt;
}

std::optional<Dim> Symbols::Lookup(std::string_view symbol, int depth) {
  // The empty entry stops a symbol that is defined in terms of itself.
  if (auto [known, is_new] = values_.try_emplace(symbol); !is_new) return known->second;
  const auto found = expressions_.find(symbol);
  if (found == expressions_.end()) return std::nullopt;
  const std::optional<Dim> value = Evaluate(found->second, depth + 1);
  return values_[symbol] = value;
}

}  // namespace kiln::info
