#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/scanner.h"
#include "compiler/ir/text.h"

namespace kiln {
namespace {

// A value's name, and the number after % that tells it from others of that name.
using Label = std::pair<std::string, std::string_view>;

// The left side of a definition.
struct Target {
  Label label;
  std::optional<Type> type;
  size_t position = 0;
};

// A bare number waits until the other operands have given it a type.
struct Argument {
  Value value;
  std::string_view number;
};

// `others` is the element type of the other operands, or bool if they have none to give.
DType TypeOfNumber(std::string_view number, DType others = DType::kBool) {
  if (number == "true" || number == "false") return DType::kBool;
  const bool whole = number.find_first_not_of("+-0123456789") == std::string_view::npos;
  if (others != DType::kBool && (whole || !IsInteger(others))) return others;
  return whole ? DType::kInt64 : DType::kFloat32;
}

class GraphParser {
 public:
  // Follows the word `graph`.
  GraphParser(Scanner& in, int depth)
      : in_(in), depth_(depth), b_(in.Peek() == '"' ? in.Quoted() : std::string(in.Word())) {}

  Graph Run() && {
    if (depth_ > kMaxNestingDepth) {
      in_.Fail(absl::StrCat("kernel bodies nest deeper than the limit of ", kMaxNestingDepth));
    }
    in_.Expect("(");
    for (bool first = true; in_.More(")", first);) ParseInput();
    in_.Expect("{");
    while (in_.ok() && in_.Peek() != '}' && !in_.AtEnd()) {
      const size_t start = in_.Position();
      ParseStatement();
      Check(start);
      in_.Consume(";");
    }
    const size_t end = in_.Position();
    in_.Expect("}");
    absl::StatusOr<Graph> graph = std::move(b_).Finish();
    if (!graph.ok()) in_.FailAt(end, graph.status().message());
    return std::move(graph).value_or(Graph());
  }

 private:
  void Check(size_t position) {
    if (!b_.status().ok()) in_.FailAt(position, b_.status().message());
  }

  void ParseInput() {
    const size_t start = in_.Position();
    const Label label = ParseLabel();
    in_.Expect(":");
    TensorType type = in_.ReadTensorType();
    b_.SetSource({.scope = in_.ConsumeWord("scope") ? in_.Quoted() : ""});
    Define({label, std::nullopt, start}, b_.Input(label.first, std::move(type)));
  }

  // A keyword is an ordinary name where it is being defined.
  bool ConsumeKeyword(std::string_view keyword) {
    const size_t start = in_.Position();
    if (!in_.ConsumeWord(keyword)) return false;
    const bool numbered = in_.ConsumeAdjacent('%');
    if (!numbered && in_.Peek() != '=' && in_.Peek() != ':' && in_.Peek() != ',') return true;
    in_.Rewind(start);
    return false;
  }

  void ParseStatement() {
    b_.SetSource({.scope = scope_});
    if (ConsumeKeyword("scope")) {
      scope_ = in_.Quoted();
    } else if (ConsumeKeyword("require")) {
      const Dim left = in_.ReadDim();
      in_.Expect("==");
      b_.RequireEqual(left, in_.ReadDim());
    } else if (ConsumeKeyword("update")) {
      const Value input = ParseReference();
      in_.Expect("=");
      b_.Update(input, ParseExpression(0));
    } else if (ConsumeKeyword("return")) {
      ParseOutputs();
    } else if (AtCall()) {
      ParseExpression(0);
    } else {
      ParseDefinition();
    }
  }

  void ParseOutputs() {
    if (in_.Peek() == '}') return;
    do {
      const Value value = ParseExpression(0);
      b_.Output(value, in_.ConsumeWord("as") ? ParseLabel().first : "");
    } while (in_.Consume(","));
  }

  void ParseDefinition() {
    std::vector<Target> targets;
    do {
      Target& target = targets.emplace_back(Target{.position = in_.Position()});
      target.label = ParseLabel();
      if (in_.Consume(":")) target.type = in_.ReadType();
    } while (in_.Consume(","));
    in_.Expect("=");
    const Target& first = targets[0];
    b_.SetSource({.name = first.label.first, .scope = scope_});
    if (targets.size() > 1) return Unpack(targets, ParseExpression(0));

    const NodeId first_new = b_.graph().size();
    const bool is_literal = first.type && first.type->is_tensor() && AtLiteral();
    const Value value = is_literal ? b_.Constant(in_.ReadLiteral(first.type->tensor))
                                   : ParseExpression(0, first.type ? &*first.type : nullptr);
    if (value.id >= first_new) b_.SetName(value, first.label.first);
    Define(first, value);
  }

  void Unpack(const std::vector<Target>& targets, Value tuple) {
    const Type& type = tuple.node().type;
    if (!type.is_tuple() || type.elements->size() != targets.size()) {
      return in_.FailAt(targets[0].position,
                        absl::StrCat("the value is not a tuple of ", targets.size(), " elements"));
    }
    for (int64_t i = 0; i < std::ssize(targets); ++i) {
      if (targets[i].label == Label("_", "")) continue;
      const Value element = b_.Add(Op::kTupleGetItem, {tuple}, {{"index", i}});
      b_.SetName(element, targets[i].label.first);
      Define(targets[i], element);
    }
  }

  void Define(const Target& target, Value value) {
    Check(target.position);
    if (!values_.emplace(target.label, value).second) {
      in_.FailAt(target.position, absl::StrCat(Describe(target.label), " is already defined"));
    } else if (in_.ok() && target.type && *target.type != value.node().type) {
      in_.FailAt(target.position,
                 absl::StrCat(Describe(target.label), " is ", value.node().type.ToString(),
                              ", not ", target.type->ToString()));
    }
  }

  static std::string Describe(const Label& label) {
    return absl::StrCat("\"", absl::Utf8SafeCEscape(label.first), label.second.empty() ? "" : "%",
                        label.second, "\"");
  }

  Label ParseLabel() {
    const size_t start = in_.Position();
    Label label(in_.Peek() == '"' ? in_.Quoted() : std::string(in_.Word()), "");
    if (label.first.empty() ? in_.Consume("%") : in_.ConsumeAdjacent('%')) {
      label.second = in_.Number();
    }
    if (label == Label()) in_.FailAt(start, "expected a name");
    return label;
  }

  Value ParseReference() {
    const size_t start = in_.Position();
    const Label label = ParseLabel();
    if (const auto found = values_.find(label); found != values_.end()) return found->second;
    in_.FailAt(start, absl::StrCat(Describe(label), " is not defined"));
    return {&b_};
  }

  // Whether a word comes next, followed by one of those characters.
  bool AtWordBefore(std::string_view characters) {
    const size_t start = in_.Position();
    const bool found = !in_.Word().empty() && characters.find(in_.Peek()) != std::string_view::npos;
    in_.Rewind(start);
    return found;
  }

  bool AtCall() { return AtWordBefore("(["); }

  bool AtLiteral() {
    const size_t start = in_.Position();
    const bool found = in_.Peek() == '[' || in_.Peek() == '(' || !in_.Number().empty();
    in_.Rewind(start);
    return found;
  }

  Value ParseExpression(int depth, const Type* declared = nullptr) {
    const size_t start = in_.Position();
    if (depth > kMaxNestingDepth) {
      in_.Fail(absl::StrCat("calls nest deeper than the limit of ", kMaxNestingDepth));
    }
    if (const std::string_view number = in_.Number(); !number.empty()) {
      return b_.Constant(in_.MakeScalar(TypeOfNumber(number), number));
    }
    if (!AtCall()) return ParseReference();
    const std::string_view word = in_.Word();
    Value value;
    if (FindOp(word) == nullptr && ParseDType(word).ok()) {
      in_.Rewind(start);
      const TensorType type = in_.ReadTensorType();
      in_.Expect("(");
      value = b_.Constant(in_.ReadLiteral(type));
      in_.Expect(")");
    } else {
      value = ParseCall(word, depth, declared);
    }
    Check(start);
    return value;
  }

  Value ParseCall(std::string_view op, int depth, const Type* declared) {
    const absl::StatusOr<const OpDef*> def = LookUpOp(op);
    if (!def.ok()) return b_.Fail(def.status().message());
    Attributes attributes;
    const std::vector<Value> operands = ParseArguments(**def, attributes, depth);
    if ((*def)->fusion != FusionClass::kKernel) return b_.Add(op, operands, std::move(attributes));

    const bool is_custom = (*def)->op == Op::kCustom;
    if (ConsumeKeyword("graph")) {
      auto body = std::make_shared<const Graph>(GraphParser(in_, depth_ + depth + 1).Run());
      return is_custom ? b_.Custom(std::move(body), operands, std::move(attributes))
                       : b_.Fuse(std::move(body), operands, std::move(attributes));
    }
    if (!is_custom || declared == nullptr || !declared->is_tuple()) {
      return b_.Fail(is_custom ? "Custom needs a body or a tuple type" : "Fused needs a body");
    }
    std::vector<TensorType> results;
    for (const Type& type : *declared->elements) results.push_back(type.tensor);
    return b_.Custom(results, operands, std::move(attributes));
  }

  std::vector<Value> ParseArguments(const OpDef& def, Attributes& attributes, int depth) {
    std::vector<Argument> arguments;
    DType others = DType::kBool;
    in_.Expect("(");
    for (bool first = true; in_.More(")", first);) {
      if (AtWordBefore("=")) {
        ParseAttribute(def, attributes);
      } else if (const std::string_view number = in_.Number(); !number.empty()) {
        arguments.push_back({.number = number});
      } else {
        const Value value = ParseExpression(depth + 1);
        if (others == DType::kBool && value.node().type.is_tensor()) others = value.dtype();
        arguments.push_back({value});
      }
    }
    const auto is_real = [](const Argument& x) {
      return TypeOfNumber(x.number) == DType::kFloat32;
    };
    if (others == DType::kBool && std::ranges::any_of(arguments, is_real)) others = DType::kFloat32;
    std::vector<Value> operands;
    for (const auto& [value, number] : arguments) {
      if (!in_.ok()) break;
      operands.push_back(number.empty()
                             ? value
                             : b_.Constant(in_.MakeScalar(TypeOfNumber(number, others), number)));
    }
    return operands;
  }

  void ParseAttribute(const OpDef& def, Attributes& attributes) {
    const size_t start = in_.Position();
    const std::string_view name = in_.Word();
    in_.Expect("=");
    if (attributes.Find(name)) in_.FailAt(start, absl::StrCat(name, " is given twice"));
    attributes.Set(name, in_.ReadAttribute());
    if (!def.FindAttribute(name) && !IsAnnotation(name)) {
      in_.FailAt(start,
                 absl::StrCat(def.name, ": ", CompleteAttributes(def, attributes).message()));
    }
  }

  Scanner& in_;
  const int depth_;
  Builder b_;
  std::string scope_;
  absl::flat_hash_map<Label, Value> values_;
};

}  // namespace

absl::StatusOr<Graph> ParseGraph(std::string_view text) {
  Scanner in(text);
  if (!in.ConsumeWord("graph")) in.Fail("expected 'graph'");
  Graph graph = GraphParser(in, 0).Run();
  if (!in.AtEnd()) in.Fail("expected the end of the file");
  if (!in.ok()) return in.status();
  return graph;
}

}  // namespace kiln
