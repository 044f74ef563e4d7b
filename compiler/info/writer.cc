// Text is appended directly, with each object's keys in alphabetical order as MindSpore has them.

#include "compiler/info/writer.h"

#include <algorithm>
#include <set>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/info/kernel_name.h"
#include "compiler/info/literal.h"
#include "compiler/info/mindspore_op.h"

namespace kiln {
namespace info {
namespace {

using absl::StrAppend;

// Ends a list or an object whose every item was followed by a comma.
void Close(char bracket, std::string& out) {
  if (out.back() == ',') out.pop_back();
  out += bracket;
}

void AppendQuoted(std::string_view text, std::string& out) {
  out += '"';
  for (char c : text) {
    if (c == '"' || c == '\\' || absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&out, "\\u%04x", c);
    } else {
      out += c;
    }
  }
  out += '"';
}

bool IsStatic(std::span<const Dim> dims) { return std::ranges::all_of(dims, &Dim::is_constant); }

void AppendInts(std::span<const Dim> dims, std::string& out) {
  out += '[';
  for (const Dim& dim : dims) StrAppend(&out, dim.is_constant() ? dim.constant() : -1, ",");
  Close(']', out);
}

std::string_view Process(Target target) { return IsAscend(target) ? "aicore" : "cpu"; }

std::string TargetInfo(Target target) {
  switch (target) {
    case Target::kX86_64:
      return R"({"arch":"x86_64","feature":"sse","system":"linux"})";
    case Target::kAvx2:
      return R"({"arch":"x86_64","cpu":"core-avx2","feature":"avx","system":"linux"})";
    case Target::kAvx512:
      return R"({"arch":"x86_64","cpu":"skylake-avx512","feature":"avx512","system":"linux"})";
    case Target::kAarch64:
      return R"({"arch":"aarch64","feature":"neon","system":"linux"})";
    default:
      return absl::StrCat(R"({"arch":")", SocVersion(target), R"("})");
  }
}

class KernelWriter {
 public:
  explicit KernelWriter(const Graph& body) : body_(body), numbers_(body.size(), -1) {
    is_symbolic_ = std::ranges::any_of(
        body.nodes, [](const Node& node) { return !node.type.tensor.is_static(); });
    descriptions_.resize(body.size());
  }

  KernelInfo Write(Target target) && {
    // The ops go first, since tensors are numbered in order of first use.
    const std::string ops = WriteOps();
    const std::string inputs = WriteInputs();
    const std::string outputs = WriteOutputs();
    const std::string constraints = WriteConstraints();
    const std::string process =
        absl::StrCat(R"("process":")", Process(target), R"(",)", WriteSymbolExpressions());
    const std::string end =
        absl::StrCat(R"("target_info":)", TargetInfo(target), R"(,"version":2})");
    const uint64_t hash = NameHash(absl::StrCat(R"({"input_desc":)", inputs, R"(,"op_desc":)", ops,
                                                R"(,"output_desc":)", outputs, ",", process, end));

    op_names_ += "fusion";
    const std::string shortened = ShortenOpNames(op_names_);
    KernelInfo info{.name = absl::StrCat("Fused_", shortened, "_", hash)};
    const std::string full_name =
        shortened == op_names_ ? "" : absl::StrCat(R"(,"op_full_name":"Fused_)", op_names_, "\"");
    info.json = absl::StrCat(R"({"composite":true,"composite_graph":"kernel",)", constraints,
                             R"("id":0,"input_desc":)", inputs, R"(,"op":")", info.name, R"(",)",
                             R"("op_desc":)", ops, full_name, R"(,"output_desc":)", outputs,
                             R"(,"platform":"AKG",)", process, WriteSymbols(), end);
    return info;
  }

 private:
  // A tensor's JSON, around the place where an op puts its `name`.
  struct Description {
    std::string before;
    std::string after;
  };

  std::string WriteOps() {
    std::string out = "[";
    out.reserve(700 * body_.size());
    for (NodeId id = body_.input_count; id < body_.size(); ++id) {
      if (body_[id].op == Op::kConstant) continue;
      AppendOp(ToMindSporeOp(body_, body_[id]), body_[id].operands, out);
      descriptions_[id] = Describe(body_[id].type.tensor, NextResultName());
      EndOp(descriptions_[id], out);
    }
    for (const Graph::Update& update : body_.updates) {
      AppendOp({.name = "Assign", .attributes = {{"fake_output", true}}},
               {{update.input, update.value}}, out);
      placeholders_.push_back(Describe({body_[update.input].dtype(), {1}}, NextResultName()));
      EndOp(placeholders_.back(), out);
    }
    Close(']', out);
    return out;
  }

  // All of an op but its result.
  void AppendOp(const MindSporeOp& op, std::span<const NodeId> operands, std::string& out) {
    StrAppend(&op_names_, op.name, "_");
    out += R"({"attr":)";
    AppendAttributes(op.attributes, out);
    out += R"(,"impl_path":"","input_desc":)";
    const bool is_variadic = op.attributes.Find("dyn_input_sizes") != nullptr;
    int slot = 0;
    const auto append_operand = [&](const Description& description) {
      out += slot == 0 ? "[[" : is_variadic ? "," : "],[";
      StrAppend(&out, description.before, R"("name":"input_)", slot++, R"(",)", description.after);
    };
    for (NodeId operand : operands) append_operand(Use(operand));
    for (const Attribute& option : op.option_operands) append_operand(DescribeOption(option));
    StrAppend(&out, slot == 0 ? "null" : "]]", R"(,"name":")", op.name, R"(","output_desc":[)");
  }

  static void EndOp(const Description& result, std::string& out) {
    StrAppend(&out, result.before, R"("name":"output_0",)", result.after, "]},");
  }

  void AppendAttributes(const Attributes& attributes, std::string& out) {
    if (attributes.empty()) return StrAppend(&out, "null");
    out += '[';
    for (const auto& [name, attribute] : attributes) {
      std::string value;
      const std::string_view type = AppendAttribute(attribute, value);
      StrAppend(&out, R"({"data_type":")", type, R"(","name":")", name, R"(","value":)", value,
                "},");
    }
    Close(']', out);
  }

  // Returns the value's `data_type`.
  std::string_view AppendAttribute(const Attribute& attribute, std::string& out) {
    if (const auto* flag = std::get_if<bool>(&attribute)) {
      out += *flag ? "true" : "false";
      return "bool";
    }
    if (const auto* integer = std::get_if<int64_t>(&attribute)) {
      StrAppend(&out, *integer);
      return "int";
    }
    if (const auto* real = std::get_if<double>(&attribute)) {
      AppendReal(*real, out);
      return "float";
    }
    if (const auto* text = std::get_if<std::string>(&attribute)) {
      AppendQuoted(*text, out);
      return "str";
    }
    if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute)) {
      out += '[';
      for (const std::string& text : *texts) {
        AppendQuoted(text, out);
        out += ',';
      }
      Close(']', out);
      return "listStr";
    }
    const auto& dims = std::get<std::vector<Dim>>(attribute);
    IsStatic(dims) ? AppendInts(dims, out) : AppendExpressions(dims, out);
    return IsStatic(dims) ? "listInt" : "listStr";
  }

  void AppendExpressions(std::span<const Dim> dims, std::string& out) {
    out += '[';
    for (const Dim& dim : dims) StrAppend(&out, "\"", Expression(dim), "\",");
    Close(']', out);
  }

  std::string Expression(const Dim& dim) {
    dim.ForEachSymbol([&](std::string_view symbol) { symbols_.emplace(symbol); });
    return dim.ToString();
  }

  std::string NextResultName() { return absl::StrCat("output_0_", results_++); }

  // One counter numbers every operand at its first use, though results keep their own names.
  const Description& Use(NodeId id) {
    if (numbers_[id] >= 0) return descriptions_[id];
    numbers_[id] = operands_++;
    const Node& node = body_[id];
    if (node.op == Op::kInput || node.op == Op::kConstant) {
      descriptions_[id] =
          Describe(node.type.tensor, absl::StrCat("input_", numbers_[id]), node.literal.get());
    }
    return descriptions_[id];
  }

  Description Describe(const TensorType& type, std::string_view name,
                       const Tensor* literal = nullptr, std::string value = "") {
    Description text{.before = "{"};
    if (literal != nullptr) AppendValue(*literal, value);
    if (literal != nullptr && NeedsBits(*literal)) {
      StrAppend(&text.before, R"("bits":")", absl::BytesToHexString(literal->bytes()), R"(",)");
    }
    StrAppend(&text.before, R"("data_type":")", Name(type.dtype), R"(","format":"DefaultFormat",)");
    static const Dim kOne[] = {1};
    const std::span<const Dim> shape = type.shape.empty() ? std::span<const Dim>(kOne) : type.shape;
    text.after = type.shape.empty() ? R"("scalar":true,"shape":)" : R"("shape":)";
    AppendInts(shape, text.after);
    if (is_symbolic_ && value.empty()) {
      text.after += R"(,"symbolic_shape":)";
      AppendExpressions(shape, text.after);
    }
    StrAppend(&text.after, R"(,"tensor_name":")", name, value.empty() ? "\"" : R"(","value":)",
              value, "}");
    return text;
  }

  Description DescribeOption(const Attribute& option) {
    const auto* list = std::get_if<std::vector<Dim>>(&option);
    std::string value;
    list != nullptr ? AppendInts(*list, value) : StrAppend(&value, std::get<int64_t>(option));
    const int64_t length = list != nullptr ? static_cast<int64_t>(list->size()) : 1;
    return Describe({DType::kInt64, {length}}, absl::StrCat("input_", operands_++), nullptr,
                    std::move(value));
  }

  std::string WriteInputs() {
    if (body_.input_count == 0) return "null";
    std::string out = "[";
    for (NodeId id = 0; id < body_.input_count; ++id) {
      StrAppend(&out, "[", Use(id).before, Use(id).after, "],");
    }
    Close(']', out);
    return out;
  }

  std::string WriteOutputs() {
    std::string out = "[";
    for (const Graph::Output& output : body_.outputs) {
      StrAppend(&out, Use(output.value).before, Use(output.value).after, ",");
    }
    for (const Description& text : placeholders_) StrAppend(&out, text.before, text.after, ",");
    Close(']', out);
    return out;
  }

  // These three give a key with its value and a comma, or nothing.
  std::string WriteConstraints() {
    if (body_.constraints.empty()) return "";
    std::string out = R"("constraints":[)";
    for (const auto& [left, right] : body_.constraints) {
      StrAppend(&out, R"({"left":")", Expression(left), R"(","right":")", Expression(right),
                "\"},");
    }
    Close(']', out);
    return out + ",";
  }

  std::string WriteSymbols() const {
    if (symbols_.empty()) return "";
    return absl::StrCat(R"("symbols":[")", absl::StrJoin(symbols_, R"(",")"), R"("],)");
  }

  std::string WriteSymbolExpressions() const {
    if (symbols_.empty()) return "";
    std::string out = R"("symbol_calc_expr":{)";
    for (const std::string& symbol : symbols_)
      StrAppend(&out, "\"", symbol, "\":\"", symbol, "\",");
    Close('}', out);
    return out + ",";
  }

  const Graph& body_;
  bool is_symbolic_ = false;
  // By node. A number is -1 until the node's first use.
  std::vector<int> numbers_;
  std::vector<Description> descriptions_;
  std::vector<Description> placeholders_;
  int operands_ = 0;
  int results_ = 0;
  std::string op_names_;
  std::set<std::string> symbols_;
};

}  // namespace
}  // namespace info

std::string SocVersion(Target target) {
  return absl::StrCat("Ascend", absl::AsciiStrToUpper(Name(target).substr(sizeof("ascend") - 1)));
}

KernelInfo WriteKernelInfo(const Graph& body, Target target) {
  return info::KernelWriter(body).Write(target);
}

}  // namespace kiln
