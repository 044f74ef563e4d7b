#include <charconv>
#include <cmath>
#include <complex>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/scanner.h"
#include "compiler/ir/text.h"

namespace kiln {
namespace {

std::string Quote(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

std::string NameText(std::string_view name) {
  return name.empty() || Scanner::IsPlainName(name) ? std::string(name) : Quote(name);
}

// The shortest text that reads back exactly, and not as an integer.
template <typename Real>
std::string RealText(Real value) {
  if (std::isnan(value)) return "nan";
  char buffer[32];
  const std::string text(buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

std::string ElementText(const Tensor& literal, int64_t index) {
  switch (literal.dtype()) {
    case DType::kBool:
      return literal.GetInteger(index) ? "true" : "false";
    case DType::kUint64:
      return absl::StrCat(literal.As<uint64_t>()[index]);
    case DType::kFloat64:
      return RealText(literal.GetReal(index));
    case DType::kComplex64: {
      const std::complex<float> z = literal.As<std::complex<float>>()[index];
      return absl::StrCat("(", RealText(z.real()), ", ", RealText(z.imag()), ")");
    }
    default:
      return IsFloat(literal.dtype()) ? RealText<float>(literal.GetReal(index))
                                      : absl::StrCat(literal.GetInteger(index));
  }
}

std::string LiteralText(const Tensor& literal) {
  if (literal.type().rank() == 0) return ElementText(literal, 0);
  std::string text = "[";
  for (int64_t i = 0; i < literal.elements(); ++i) {
    absl::StrAppend(&text, i == 0 ? "" : ", ", ElementText(literal, i));
  }
  return text + "]";
}

struct AttributeText {
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(int64_t integer) const { return absl::StrCat(integer); }
  std::string operator()(double real) const { return RealText(real); }
  std::string operator()(const std::vector<Dim>& dims) const { return ToString(dims); }
  std::string operator()(const std::string& text) const {
    return ParseDType(text).ok() ? NameText(text) : Quote(text);
  }
  std::string operator()(const std::vector<std::string>& texts) const {
    const auto append = [](std::string* list, const std::string& text) { *list += Quote(text); };
    return absl::StrCat("[", absl::StrJoin(texts, ", ", append), "]");
  }
};

class Printer {
 public:
  Printer(const Graph& graph, int depth, std::string& text)
      : graph_(graph), depth_(depth), text_(text) {
    absl::flat_hash_set<std::string_view> taken = {""};
    for (const Node& node : graph.nodes) {
      const bool unique = taken.insert(node.name).second;
      labels_.push_back(NameText(node.name) + (unique ? "" : absl::StrCat("%", labels_.size())));
    }
  }

  void Run() {
    PrintSignature();
    for (const auto& [left, right] : graph_.constraints) Line("require ", left, " == ", right);
    std::string_view scope;
    for (NodeId id = graph_.input_count; id < graph_.size(); ++id) {
      if (graph_[id].scope != scope) Line("scope ", Quote(scope = graph_[id].scope));
      PrintNode(id);
    }
    for (const auto& [input, value] : graph_.updates) {
      Line("update ", labels_[input], " = ", labels_[value]);
    }
    Line("return");
    for (std::string_view separator = " "; const auto& [value, name] : graph_.outputs) {
      Append(std::exchange(separator, ", "), labels_[value]);
      if (!name.empty() && name != graph_[value].name) Append(" as ", NameText(name));
    }
    Append("\n", std::string(2 * depth_, ' '), "}");
  }

 private:
  void Append(const auto&... parts) { absl::StrAppend(&text_, parts...); }
  void Line(const auto&... parts) { Append("\n", std::string(2 * depth_ + 2, ' '), parts...); }

  void PrintSignature() {
    Append("graph", graph_.name.empty() ? "" : " ", NameText(graph_.name), "(");
    for (NodeId id = 0; id < graph_.input_count; ++id) {
      Append(id == 0 ? "" : ", ", labels_[id], ": ", graph_[id].type.ToString());
      if (!graph_[id].scope.empty()) Append(" scope ", Quote(graph_[id].scope));
    }
    Append(") {");
  }

  void PrintNode(NodeId id) {
    const Node& node = graph_[id];
    const bool typed = node.type.is_tensor() || (node.op == Op::kCustom && !node.body);
    Line(labels_[id], typed ? ": " + node.type.ToString() : "", " = ");
    if (node.literal) return Append(LiteralText(*node.literal));

    Append(node.op_name(), "(");
    std::string_view separator;
    for (const NodeId operand : node.operands)
      Append(std::exchange(separator, ", "), labels_[operand]);
    for (const auto& [name, value] : node.attributes) {
      const AttributeDef* def = node.def->FindAttribute(name);
      if (def && def->default_value && Identical(value, *def->default_value)) continue;
      Append(std::exchange(separator, ", "), name, "=", std::visit(AttributeText(), value));
    }
    Append(node.body ? ") " : ")");
    if (node.body) Printer(*node.body, depth_ + 1, text_).Run();
  }

  const Graph& graph_;
  const int depth_;
  std::string& text_;
  std::vector<std::string> labels_;
};

}  // namespace

std::string ToText(const Graph& graph) {
  std::string text;
  Printer(graph, 0, text).Run();
  text += '\n';
  return text;
}

}  // namespace kiln
