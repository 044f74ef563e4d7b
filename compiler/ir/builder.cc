#include "compiler/ir/builder.h"

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/ops/rules.h"

namespace kiln {
namespace {

using ops::Invalid;

Node NodeOf(const OpDef& def, Attributes attributes = {}) {
  return {.op = def.op, .def = &def, .attributes = std::move(attributes)};
}

absl::Status CheckLimits(const TensorType& type) {
  if (type.rank() > kMaxRank) {
    return Invalid("rank ", type.rank(), " is above the limit of ", kMaxRank);
  }
  // An empty tensor still has strides, so its other dimensions must not overflow either.
  Dim bytes = ByteSize(type.dtype);
  for (const Dim& dim : type.shape) {
    if (dim.is_constant() && dim.constant() < 0) {
      return Invalid(type.ToString(), " has a negative size");
    }
    if (dim.is_constant() ? dim.constant() != 0 : !dim.AsSymbol()) bytes = bytes * dim;
  }
  if (bytes.is_valid()) return absl::OkStatus();
  return Invalid("the size of ", type.ToString(), " overflows 64 bits or is too complex");
}

absl::Status CheckLimits(const Type& type) {
  if (type.depth > kMaxNestingDepth) {
    return Invalid("tuples nest deeper than the limit of ", kMaxNestingDepth);
  }
  if (type.total_elements > kMaxNodes) {
    return Invalid("a tuple holds more than the limit of ", kMaxNodes, " elements");
  }
  return CheckLimits(type.tensor);
}

absl::Status CheckOperands(const OpDef& def, Operands operands) {
  const auto [min, max] = def.arity;
  if (std::cmp_less(operands.size(), min) || std::cmp_greater(operands.size(), max)) {
    const std::string range = min == max           ? absl::StrCat(min)
                              : max == Arity::kAny ? absl::StrCat(min, " or more")
                                                   : absl::StrCat(min, " to ", max);
    return Invalid("takes ", range, max == 1 ? " operand" : " operands", ", not ", operands.size());
  }
  if (def.op != Op::kComposite && def.fusion == FusionClass::kStructure) return absl::OkStatus();
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].node().type.is_tensor()) return Invalid("operand ", i, " is not a tensor");
  }
  return absl::OkStatus();
}

// Drops a trailing state, which says nothing that the order of the nodes does not, and spreads the
// tuples of a variadic op.
Operands TensorOperands(const OpDef& def, Operands operands, std::vector<Value>& storage) {
  if (def.op != Op::kComposite && def.fusion == FusionClass::kStructure) return operands;
  if (!operands.empty() && operands.back().node().type.kind == Type::Kind::kState) {
    operands.remove_suffix(1);
  }
  if (def.arity.max != Arity::kAny || operands.size() != 1) return operands;
  const Value tuple = operands[0];
  if (!tuple.node().type.is_tuple()) return operands;
  storage.resize(tuple.node().type.elements->size());
  for (int64_t i = 0; i < std::ssize(storage); ++i) {
    storage[i] = tuple.builder->Add(Op::kTupleGetItem, {tuple}, {{"index", i}});
  }
  return storage;
}

int NestingDepth(const Graph& graph) {
  int depth = 0;
  for (const Node& node : graph.nodes) {
    if (node.body) depth = std::max(depth, NestingDepth(*node.body) + 1);
  }
  return depth;
}

absl::StatusOr<Type> KernelType(Builder& b, const Graph& body, Operands operands) {
  if (NestingDepth(body) >= kMaxNestingDepth) {
    return Invalid("kernel bodies nest deeper than the limit of ", kMaxNestingDepth);
  }
  if (operands.size() != body.input_count) {
    return Invalid("has ", operands.size(), " operands, but its body has ", body.input_count,
                   " inputs");
  }
  for (int i = 0; i < body.input_count; ++i) {
    const TensorType &given = operands[i].node().type.tensor, &wanted = body[i].type.tensor;
    if (given.dtype != wanted.dtype || !ops::CheckSameShape(b, given.shape, wanted.shape).ok()) {
      return Invalid("operand ", i, " is ", given.ToString(), ", but its body takes ",
                     wanted.ToString());
    }
  }
  for (const auto& [left, right] : body.constraints) b.RequireEqual(left, right);
  std::vector<Type> results;
  results.reserve(body.outputs.size());
  for (const Graph::Output& output : body.outputs) results.push_back(body[output.value].type);
  return Type::Tuple(std::move(results));
}

}  // namespace

struct Builder::Context {
  // Set by SetSource.
  const OpDef* def = nullptr;
  std::string name;
  std::string scope;
  NodeId origin = kNoNode;

  // The outermost node being added: errors inside its expansion are its errors.
  const Node* adding = nullptr;
  // Whether a composite is replaced by its expansion.
  bool expanding = false;
  // Whether the nodes being added only serve to find a composite's type.
  bool typing = false;
  absl::flat_hash_set<std::pair<Dim, Dim>> constraints;

  Node Stamped(Node node) const {
    if (!typing) node.scope = scope;
    node.origin = origin;
    return node;
  }
};

const Node& Value::node() const {
  static const absl::NoDestructor<Node> kFailed(NodeOf(Definition(Op::kInput)));
  return ok() ? builder->graph()[id] : *kFailed;
}

Builder::Builder(std::string name) : context_(std::make_unique<Context>()) {
  graph_.name = std::move(name);
}

Builder::~Builder() = default;

Value Builder::Input(std::string name, TensorType type) {
  Node node = context_->Stamped(NodeOf(Definition(Op::kInput)));
  node.name = std::move(name);
  node.type.tensor = std::move(type);
  return AddNode(std::move(node), {});
}

Value Builder::Constant(Tensor literal) {
  Node node = context_->Stamped(NodeOf(Definition(Op::kConstant)));
  node.literal = std::make_shared<const Tensor>(std::move(literal));
  return AddNode(std::move(node), {});
}

Value Builder::Scalar(DType dtype, double value) {
  absl::StatusOr<Tensor> literal = Tensor::Allocate({dtype, {}});
  if (!literal.ok()) return Fail(literal.status().message());
  literal->SetReal(0, value);
  return Constant(*std::move(literal));
}

Value Builder::Add(Op op, Operands operands, Attributes attributes) {
  if (op >= Op::kComposite) return Fail("a composite is added by its name");
  if (op == Op::kInput) return Fail("an input is declared, not computed");
  return AddNode(context_->Stamped(NodeOf(Definition(op), std::move(attributes))), operands);
}

Value Builder::Add(std::string_view op, Operands operands, Attributes attributes) {
  const absl::StatusOr<const OpDef*> def = LookUpOp(op);
  if (!def.ok()) return Fail(def.status().message());
  if ((*def)->op != Op::kComposite) return Add((*def)->op, operands, std::move(attributes));
  return AddNode(context_->Stamped(NodeOf(**def, std::move(attributes))), operands);
}

Value Builder::Fuse(std::shared_ptr<const Graph> body, Operands operands, Attributes attributes) {
  Node node = context_->Stamped(NodeOf(Definition(Op::kFused), std::move(attributes)));
  node.body = std::move(body);
  return AddNode(std::move(node), operands);
}

Value Builder::Custom(std::shared_ptr<const Graph> body, Operands operands, Attributes attributes) {
  Node node = context_->Stamped(NodeOf(Definition(Op::kCustom), std::move(attributes)));
  node.body = std::move(body);
  return AddNode(std::move(node), operands);
}

Value Builder::Custom(absl::Span<const TensorType> result_types, Operands operands,
                      Attributes attributes) {
  Node node = context_->Stamped(NodeOf(Definition(Op::kCustom), std::move(attributes)));
  std::vector<Type> results;
  for (const TensorType& type : result_types) results.push_back(Type::Of(type));
  node.type = Type::Tuple(std::move(results));
  return AddNode(std::move(node), operands);
}

Value Builder::Copy(const Node& node, Operands operands) { return AddNode(node, operands); }

Value Builder::Expand(const Node& node, Operands operands) {
  const bool was_expanding = std::exchange(context_->expanding, true);
  const Value result = ExpandOnce(node, operands);
  context_->expanding = was_expanding;
  return result;
}

Value Builder::ExpandOnce(const Node& node, Operands operands) {
  if (node.op != Op::kComposite) return Copy(node, operands);
  if (!Owns(operands)) return {this};
  // `node` may belong to this graph, which is about to grow.
  Node composite = NodeOf(*node.def, node.attributes);
  composite.name = node.name;
  const Node* outer = context_->adding;
  if (outer == nullptr) context_->adding = &composite;
  absl::Status valid = CheckOperands(*composite.def, operands);
  valid.Update(CompleteAttributes(*composite.def, composite.attributes));
  const Value result = valid.ok() ? RunExpansion(composite, operands) : Fail(valid.message());
  context_->adding = outer;
  return result;
}

Value Builder::RunExpansion(const Node& node, Operands operands) {
  const absl::StatusOr<Value> result = node.def->expand(*this, operands, node.attributes);
  return result.ok() && status_.ok() ? *result : Fail(result.status().message());
}

bool Builder::Owns(Operands values) {
  const auto owned = [&](Value v) {
    return v.builder == this && v.id >= 0 && v.id < graph_.size();
  };
  if (!std::ranges::all_of(values, owned)) Fail("an operand is not a value of this graph");
  return status_.ok();
}

Value Builder::AddNode(Node node, Operands operands) {
  if (!Owns(operands)) return {this};
  std::vector<Value> spread;
  operands = TensorOperands(*node.def, operands, spread);
  if (node.op == Op::kComposite && context_->expanding) return ExpandOnce(node, operands);
  if (!status_.ok()) return {this};

  const Node* outer = context_->adding;
  if (outer == nullptr) context_->adding = &node;
  absl::StatusOr<Type> type = InferType(node, operands);
  if (const absl::Status valid = type.ok() ? CheckLimits(*type) : type.status(); !valid.ok()) {
    Fail(valid.message());
  } else if (graph_.size() >= (context_->typing ? 2 : 1) * kMaxNodes) {
    Fail(absl::StrCat("the graph has more than the limit of ", kMaxNodes, " nodes"));
  }
  context_->adding = outer;
  if (!status_.ok()) return {this};

  node.type = *std::move(type);
  node.operands.clear();
  for (const Value operand : operands) node.operands.push_back(operand.id);
  graph_.input_count += node.op == Op::kInput;
  graph_.nodes.push_back(std::move(node));
  return {this, graph_.size() - 1};
}

absl::StatusOr<Type> Builder::InferType(Node& node, Operands operands) {
  ABSL_RETURN_IF_ERROR(CheckOperands(*node.def, operands));
  ABSL_RETURN_IF_ERROR(CompleteAttributes(*node.def, node.attributes));
  switch (node.op) {
    case Op::kInput:
      if (graph_.size() != graph_.input_count) return Invalid("inputs must come before all nodes");
      return std::move(node.type);
    case Op::kConstant:
      if (!node.literal || !node.literal->data()) return Invalid("needs a literal");
      return Type::Of(node.literal->type());
    case Op::kFused:
    case Op::kCustom:
      if (node.body) return KernelType(*this, *node.body, operands);
      if (node.op == Op::kFused || !node.type.is_tuple()) return Invalid("needs a body");
      for (const Type& result : *node.type.elements) ABSL_RETURN_IF_ERROR(CheckLimits(result));
      return std::move(node.type);
    case Op::kComposite:
      return TypeOfExpansion(node, operands);
    default:
      return node.def->infer(*this, operands, node.attributes);
  }
}

// The expansion's nodes are dropped again, but its constraints stay.
Type Builder::TypeOfExpansion(const Node& node, Operands operands) {
  const NodeId size = graph_.size();
  context_->expanding = context_->typing = true;
  Type type = RunExpansion(node, operands).node().type;
  context_->expanding = context_->typing = false;
  graph_.nodes.resize(size);
  return type;
}

void Builder::SetSource(const Node& source) {
  context_->def = source.def;
  context_->name = source.name;
  context_->scope = source.scope;
  context_->origin = source.origin;
}

void Builder::SetName(Value value, std::string name) {
  if (Owns({value})) graph_.nodes[value.id].name = std::move(name);
}

Dim Builder::RequireEqual(const Dim& a, const Dim& b) {
  if (a == b) return a;
  if (!a.is_valid() || !b.is_valid()) {
    Fail("a size overflows 64 bits or is too complex");
  } else if (ops::NeverEqual(a, b)) {
    Fail(absl::StrCat("sizes ", a, " and ", b, " differ"));
  } else if (!context_->constraints.contains({b, a}) &&
             context_->constraints.emplace(a, b).second) {
    graph_.constraints.push_back({a, b});
  }
  const auto complexity = [](const Dim& dim) {
    return dim.is_constant() ? 0 : 2 - !!dim.AsSymbol();
  };
  return complexity(b) < complexity(a) ? b : a;
}

void Builder::RequireAtMost(const Dim& a, const Dim& b) {
  if ((a - b - 1).IsProvablyNonNegative()) {
    Fail(absl::StrCat(a, " is above its bound of ", b));
  } else {
    RequireEqual(Min(a, b), a);
  }
}

Value Builder::Fail(std::string_view cause) {
  if (!status_.ok()) return {this};
  const Context& source = *context_;
  const Node* node = source.adding;
  const std::string& name = node && !node->name.empty() ? node->name : source.name;
  const std::string& scope = node && !node->scope.empty() ? node->scope : source.scope;
  const OpDef* def = node ? node->def : source.def;

  std::string where;
  if (!name.empty()) {
    where = absl::StrCat("node \"", absl::Utf8SafeCEscape(name), "\"");
  } else if (def != nullptr || source.origin != kNoNode) {
    where = absl::StrCat("node %", source.origin == kNoNode ? graph_.size() : source.origin);
  }
  if (def != nullptr) absl::StrAppend(&where, " (", def->name, ")");
  if (!where.empty() && !scope.empty())
    absl::StrAppend(&where, " in ", absl::Utf8SafeCEscape(scope));
  status_ = Invalid(where, where.empty() ? "" : ": ", cause);
  return {this};
}

void Builder::Output(Value value, std::string name) {
  if (!Owns({value})) return;
  if (name.empty()) name = value.node().name;
  if (value.node().type.is_tensor()) {
    graph_.outputs.push_back({value.id, std::move(name)});
  } else if (const auto elements = value.node().type.elements) {
    for (int64_t i = 0; i < std::ssize(*elements) && status_.ok(); ++i) {
      if ((*elements)[i].kind == Type::Kind::kState) continue;
      Output(Add(Op::kTupleGetItem, {value}, {{"index", i}}),
             name.empty() ? "" : absl::StrCat(name, "_", i));
    }
  } else {
    Fail("a state cannot be an output");
  }
}

void Builder::Update(Value input, Value value) {
  if (!Owns({input, value})) return;
  const Type &wanted = input.node().type, &given = value.node().type;
  if (input.node().op != Op::kInput) {
    Fail("only an input can be updated");
  } else if (!given.is_tensor() || given.tensor.dtype != wanted.tensor.dtype ||
             !ops::CheckSameShape(*this, wanted.tensor.shape, given.tensor.shape).ok()) {
    Fail(absl::StrCat("input \"", absl::Utf8SafeCEscape(input.node().name), "\" is ",
                      wanted.ToString(), ", but its update is ",
                      given.is_tensor() ? given.ToString() : "not a tensor"));
  } else {
    graph_.updates.push_back({input.id, value.id});
  }
}

absl::StatusOr<Graph> Builder::Finish() && {
  ABSL_RETURN_IF_ERROR(status_);
  std::ranges::sort(graph_.updates, {}, &Graph::Update::input);
  const auto twice = std::ranges::adjacent_find(graph_.updates, {}, &Graph::Update::input);
  if (twice != graph_.updates.end()) {
    return Invalid("input \"", absl::Utf8SafeCEscape(graph_[twice->input].name),
                   "\" is updated twice");
  }
  return std::move(graph_);
}

}  // namespace kiln
