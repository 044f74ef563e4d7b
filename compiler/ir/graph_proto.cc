#include "compiler/ir/graph_proto.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "proto/graph.pb.h"
#include "tensor/tensor_proto.h"

namespace kiln {
namespace {

// More than any op declares, with all the annotations.
constexpr int kMaxAttributes = 64;

std::string Unnamed(NodeId position) { return absl::StrCat("%", position); }

std::vector<std::string> UniqueNames(const Graph& graph) {
  std::vector<std::string> names(graph.size());
  absl::flat_hash_set<std::string_view> taken;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].name.empty() && taken.insert(graph[id].name).second) names[id] = graph[id].name;
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!names[id].empty()) continue;
    names[id] = graph[id].name + Unnamed(id);
    while (taken.contains(names[id])) names[id] += Unnamed(id);
  }
  return names;
}

struct AttributeWriter {
  void operator()(bool flag) const { proto.set_flag(flag); }
  void operator()(int64_t integer) const { proto.set_integer(integer); }
  void operator()(double real) const { proto.set_real(real); }
  void operator()(const std::string& text) const { proto.set_text(text); }
  void operator()(const std::vector<std::string>& texts) const {
    proto.mutable_texts()->mutable_values()->Assign(texts.begin(), texts.end());
  }
  void operator()(const std::vector<Dim>& dims) const {
    if (std::ranges::all_of(dims, &Dim::is_constant)) {
      v1::Attribute::Ints* ints = proto.mutable_ints();
      for (const Dim& dim : dims) ints->add_values(dim.constant());
    } else {
      for (const Dim& dim : dims) proto.mutable_dims()->add_values(dim.ToString());
    }
  }

  v1::Attribute& proto;
};

void WriteNode(const Node& node, const std::vector<std::string>& names, v1::Node& proto) {
  proto.set_op(node.op_name());
  if (!node.scope.empty()) proto.set_scope(node.scope);
  for (const NodeId operand : node.operands) proto.add_operands(names[operand]);
  for (const auto& [name, value] : node.attributes) {
    std::visit(AttributeWriter{(*proto.mutable_attributes())[name]}, value);
  }
  if (node.literal) {
    ToProto(node.literal->type(), proto.mutable_literal()->mutable_type());
    proto.mutable_literal()->set_data(node.literal->bytes());
  } else if (node.body) {
    ToProto(*node.body, proto.mutable_body());
  } else if (node.op == Op::kCustom) {
    for (const Type& type : *node.type.elements) ToProto(type.tensor, proto.add_result_types());
  }
}

absl::StatusOr<Attribute> ReadAttribute(const v1::Attribute& proto) {
  if (proto.has_flag()) return Attribute(proto.flag());
  if (proto.has_integer()) return Attribute(proto.integer());
  if (proto.has_real()) return Attribute(proto.real());
  if (proto.has_text()) return Attribute(std::string(proto.text()));
  if (proto.has_ints()) return IntsAttribute(proto.ints().values());
  if (proto.has_texts()) {
    const auto& texts = proto.texts().values();
    return Attribute(std::vector<std::string>(texts.begin(), texts.end()));
  }
  if (!proto.has_dims()) return absl::InvalidArgumentError("an attribute has no value");
  std::vector<Dim> dims;
  for (const auto& text : proto.dims().values()) {
    ABSL_ASSIGN_OR_RETURN(dims.emplace_back(), Dim::Parse(text));
  }
  return Attribute(std::move(dims));
}

absl::StatusOr<Tensor> ReadLiteral(const v1::Literal& proto) {
  ABSL_ASSIGN_OR_RETURN(TensorType type, FromProto(proto.type()));
  if (type.bytes() != std::ssize(proto.data())) {
    return absl::InvalidArgumentError(
        absl::StrCat("a literal of ", proto.data().size(), " bytes is no ", type.ToString()));
  }
  ABSL_ASSIGN_OR_RETURN(Tensor literal, Tensor::Allocate(std::move(type)));
  std::ranges::copy(proto.data(), reinterpret_cast<char*>(literal.data()));
  return literal;
}

class Reader {
 public:
  Reader(const v1::Graph& proto, int depth) : proto_(proto), depth_(depth), b_(proto.name()) {}

  absl::StatusOr<Graph> Run() && {
    if (const absl::Status status = ReadAll(); !status.ok()) b_.Fail(status.message());
    return std::move(b_).Finish();
  }

 private:
  absl::Status ReadAll() {
    if (proto_.nodes_size() > kMaxNodes - proto_.inputs_size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the graph has more than the limit of ", kMaxNodes, " nodes"));
    }
    if (depth_ > kMaxNestingDepth) {
      return absl::InvalidArgumentError(
          absl::StrCat("kernel bodies nest deeper than the limit of ", kMaxNestingDepth));
    }
    values_.reserve(proto_.inputs_size() + proto_.nodes_size());
    for (const v1::Graph::Constraint& constraint : proto_.constraints()) {
      ABSL_ASSIGN_OR_RETURN(const Dim left, Dim::Parse(constraint.left()));
      ABSL_ASSIGN_OR_RETURN(const Dim right, Dim::Parse(constraint.right()));
      b_.RequireEqual(left, right);
    }
    for (const v1::Graph::Input& input : proto_.inputs()) ABSL_RETURN_IF_ERROR(ReadInput(input));
    for (const v1::Node& node : proto_.nodes()) ABSL_RETURN_IF_ERROR(ReadNode(node));
    b_.SetSource({});
    for (const v1::Graph::Output& output : proto_.outputs()) {
      ABSL_ASSIGN_OR_RETURN(const Value value, Find(output.value()));
      b_.Output(value, output.name());
    }
    for (const v1::Graph::Update& update : proto_.updates()) {
      ABSL_ASSIGN_OR_RETURN(const Value input, Find(update.input()));
      ABSL_ASSIGN_OR_RETURN(const Value value, Find(update.value()));
      b_.Update(input, value);
    }
    return absl::OkStatus();
  }

  // Makes errors name the next input or node.
  Node Begin(const std::string& name, const std::string& scope) {
    Node node{.scope = scope, .origin = static_cast<NodeId>(values_.size())};
    if (name != Unnamed(node.origin)) node.name = name;
    b_.SetSource(node);
    return node;
  }

  absl::Status ReadInput(const v1::Graph::Input& proto) {
    const Node input = Begin(proto.name(), "");
    ABSL_ASSIGN_OR_RETURN(TensorType type, FromProto(proto.type()));
    return Define(proto.name(), b_.Input(input.name, std::move(type)));
  }

  absl::Status ReadNode(const v1::Node& proto) {
    Node node = Begin(proto.name(), proto.scope());
    ABSL_ASSIGN_OR_RETURN(node.def, LookUpOp(proto.op()));
    node.op = node.def->op;
    if (proto.attributes_size() > kMaxAttributes) {
      return absl::InvalidArgumentError(
          absl::StrCat("has more than the limit of ", kMaxAttributes, " attributes"));
    }
    for (const auto& [name, attribute] : proto.attributes()) {
      ABSL_ASSIGN_OR_RETURN(Attribute value, ReadAttribute(attribute));
      node.attributes.Set(name, std::move(value));
    }
    ABSL_RETURN_IF_ERROR(ReadPayload(proto, node));
    operands_.clear();
    for (const auto& name : proto.operands()) {
      ABSL_ASSIGN_OR_RETURN(operands_.emplace_back(), Find(name));
    }
    return Define(proto.name(), b_.Copy(node, operands_));
  }

  absl::Status ReadPayload(const v1::Node& proto, Node& node) const {
    if (node.op == Op::kInput) return absl::InvalidArgumentError("an input belongs in `inputs`");
    if ((proto.has_literal() && node.op != Op::kConstant) ||
        (proto.has_body() && node.def->fusion != FusionClass::kKernel) ||
        (!proto.result_types().empty() && (node.op != Op::kCustom || proto.has_body()))) {
      return absl::InvalidArgumentError("has a literal, a body or result types that it cannot use");
    }
    if (proto.has_literal()) {
      ABSL_ASSIGN_OR_RETURN(Tensor literal, ReadLiteral(proto.literal()));
      node.literal = std::make_shared<const Tensor>(std::move(literal));
    } else if (proto.has_body()) {
      ABSL_ASSIGN_OR_RETURN(Graph body, Reader(proto.body(), depth_ + 1).Run());
      node.body = std::make_shared<const Graph>(std::move(body));
    } else if (node.op == Op::kCustom) {
      std::vector<Type> results;
      for (const v1::TensorType& type : proto.result_types()) {
        ABSL_ASSIGN_OR_RETURN(results.emplace_back().tensor, FromProto(type));
      }
      node.type = Type::Tuple(std::move(results));
    }
    return absl::OkStatus();
  }

  absl::Status Define(std::string_view name, Value value) {
    if (!values_.emplace(name, value).second)
      return absl::InvalidArgumentError("its name is taken");
    return b_.status();
  }

  absl::StatusOr<Value> Find(std::string_view name) const {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    return absl::InvalidArgumentError(
        absl::StrCat("no input or earlier node is called \"", absl::Utf8SafeCEscape(name), "\""));
  }

  const v1::Graph& proto_;
  const int depth_;
  Builder b_;
  absl::flat_hash_map<std::string_view, Value> values_;
  std::vector<Value> operands_;
};

}  // namespace

void ToProto(const Graph& graph, v1::Graph* proto) {
  proto->Clear();
  proto->set_name(graph.name);
  const std::vector<std::string> names = UniqueNames(graph);
  for (NodeId id = 0; id < graph.input_count; ++id) {
    v1::Graph::Input* input = proto->add_inputs();
    input->set_name(names[id]);
    ToProto(graph[id].type.tensor, input->mutable_type());
  }
  for (NodeId id = graph.input_count; id < graph.size(); ++id) {
    v1::Node* node = proto->add_nodes();
    node->set_name(names[id]);
    WriteNode(graph[id], names, *node);
  }
  for (const auto& [value, name] : graph.outputs) {
    v1::Graph::Output* output = proto->add_outputs();
    output->set_value(names[value]);
    output->set_name(name);
  }
  for (const auto& [input, value] : graph.updates) {
    v1::Graph::Update* update = proto->add_updates();
    update->set_input(names[input]);
    update->set_value(names[value]);
  }
  for (const auto& [left, right] : graph.constraints) {
    v1::Graph::Constraint* constraint = proto->add_constraints();
    constraint->set_left(left.ToString());
    constraint->set_right(right.ToString());
  }
}

absl::StatusOr<Graph> FromProto(const v1::Graph& proto) { return Reader(proto, 0).Run(); }

}  // namespace kiln
