#include "compiler/mindir/graph_reader.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/frontend/missing_ops.h"
#include "compiler/ir/op_table.h"
#include "compiler/mindir/decode.h"
#include "compiler/mindir/rules.h"
#include "proto/mind_ir.pb.h"

namespace kiln::mindir {
namespace {

using enum Item::Mark;
using Items = std::vector<Item>;

constexpr std::string_view kReference = "REF::";
// Shared tuples and functions let a small file stand for much work.
constexpr int64_t kMaxSteps = 20 * int64_t{kMaxNodes};
constexpr int kMaxOptions = 256;
constexpr size_t kMaxPathBytes = 1024;

std::vector<const wire::Graph*> GraphsOf(const wire::Model& model) {
  std::vector<const wire::Graph*> graphs = {&model.graph()};
  for (const wire::Graph& function : model.functions()) graphs.push_back(&function);
  return graphs;
}

const wire::Attribute* DeclaredType(const wire::Node& node) {
  const auto found = std::ranges::find(node.attributes(), "shape", &wire::Attribute::name);
  return found == node.attributes().end() ? nullptr : &*found;
}

std::string_view PathOf(const wire::Node& node) {
  const std::string& path =
      node.path().empty() && !node.outputs().empty() ? node.outputs(0) : node.path();
  return std::string_view(path).substr(0, kMaxPathBytes);
}

// "Default/encoder-Block/MatMul-op3" is the node "MatMul-op3" in "Default/encoder-Block".
Node SourceOf(const wire::Node& node) {
  const std::string_view path = PathOf(node);
  const size_t slash = path.rfind('/');
  return {.name = std::string(path.substr(slash + 1)),
          .scope = std::string(path.substr(0, slash == path.npos ? 0 : slash))};
}

Item MakeTuple(Builder&, const Items& x) { return Item::Tuple(x); }
Item UpdateState(Builder&, const Items&) { return kState; }
Item Depend(Builder&, const Items& x) { return x[0]; }

Item GetItem(Builder& b, const Items& x) {
  const Items* tuple = x[0].tuple();
  const Dim* index = x[1].size();
  if (tuple == nullptr || index == nullptr || !index->is_constant()) {
    return b.Fail("it takes a tuple and a constant index");
  }
  const int64_t size = std::ssize(*tuple), at = index->constant();
  if (at < -size || at >= size)
    return b.Fail(absl::StrCat("a tuple of ", size, " has no element ", at));
  return (*tuple)[at < 0 ? at + size : at];
}

Item Partial(Builder& b, const Items& x) {
  const Item::Group* callee = x[0].group();
  if (callee == nullptr || !callee->function) return b.Fail("its first operand is not a function");
  Items arguments = callee->elements;
  arguments.insert(arguments.end(), x.begin() + 1, x.end());
  return Item::Function(*callee->function, std::move(arguments));
}

Item Switch(Builder& b, const Items& x) {
  if (const std::optional<double> condition = x[0].AsReal()) return x[*condition != 0 ? 1 : 2];
  return b.Fail("a branch or loop that depends on the model's inputs is not supported");
}

// An op that only passes items on.
struct Structure {
  std::string_view op;
  size_t min_operands;
  Item (*run)(Builder&, const Items&);
};

const Structure* FindStructure(std::string_view op) {
  static constexpr Structure kStructures[] = {
      {"MakeTuple", 0, MakeTuple},     {"make_list", 0, MakeTuple},
      {"TupleGetItem", 2, GetItem},    {"RealTupleGetItem", 2, GetItem},
      {"list_getitem", 2, GetItem},    {"UpdateState", 0, UpdateState},
      {"RealMakeTuple", 0, MakeTuple}, {"Depend", 1, Depend},
      {"Partial", 1, Partial},         {"Switch", 3, Switch}};
  const auto* found = std::ranges::find(kStructures, op, &Structure::op);
  return found == std::end(kStructures) ? nullptr : found;
}

Item ReadLoad(Call& call) { return call.b().Add(Op::kLoad, {call.x(0)}); }

const Rule* RuleFor(std::string_view op) {
  static constexpr Rule kLoad = {"Load", "_", ReadLoad};
  return op == kLoad.op ? &kLoad : FindRule(op);
}

// An op of the table gives several results as one node.
Item Spread(const Item& result) {
  if (!result.is_tensor() || !result.data()->value.node().type.is_tuple()) return result;
  const Value tuple = result.data()->value;
  Items elements(tuple.node().type.elements->size());
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = Element(tuple, i);
  return Item::Tuple(std::move(elements));
}

int64_t Weight(const Item& item) { return item.group() ? 1 + item.group()->total_elements : 1; }

}  // namespace

GraphReader::GraphReader(const wire::Model& model, Builder& builder)
    : model_(model), b_(builder), storage_(builder) {
  for (const wire::Primitive& primitive : model.primitives()) {
    primitives_[primitive.name()] = &primitive;
  }
  for (const wire::Graph& function : model.functions()) functions_[function.name()] = &function;
  for (const wire::Graph* graph : GraphsOf(model)) {
    for (const wire::Node& node : graph->nodes()) {
      if (node.op() == "Constant" && node.outputs_size() == 1) constants_[node.outputs(0)] = &node;
    }
  }
}

const wire::Primitive* GraphReader::PrimitiveOf(const wire::Node& node) const {
  std::string_view key = node.op();
  const auto found =
      absl::ConsumePrefix(&key, kReference) ? primitives_.find(key) : primitives_.end();
  return found == primitives_.end() ? nullptr : found->second;
}

std::string_view GraphReader::OpOf(const wire::Node& node) const {
  if (const wire::Primitive* primitive = PrimitiveOf(node)) {
    return std::string_view(primitive->op()).substr(0, kMaxPathBytes);
  }
  return node.op().starts_with(kReference) ? std::string_view() : node.op();
}

absl::Status GraphReader::CheckOpsAreSupported() const {
  MissingOps missing;
  for (const wire::Graph* graph : GraphsOf(model_)) {
    for (const wire::Node& node : graph->nodes()) {
      const std::string_view op = OpOf(node);
      if (!op.empty() && op != "Constant" && !FindStructure(op) && !RuleFor(op)) {
        missing.Add(op, PathOf(node));
      }
      const wire::Primitive* primitive = op == "ShapeCalc" ? PrimitiveOf(node) : nullptr;
      for (int i = 0; primitive && i < std::min(primitive->attributes_size(), kMaxOptions); ++i) {
        const std::string_view function = primitive->attributes(i).functor().name();
        if (!function.empty() && !HasShapeFunction(function)) {
          missing.Add(function.substr(0, kMaxPathBytes), PathOf(node));
        }
      }
    }
  }
  return missing.status();
}

Options GraphReader::OptionsOf(const wire::Node& node) {
  const wire::Primitive* primitive = PrimitiveOf(node);
  const auto& attributes = primitive ? primitive->attributes() : node.attributes();
  if (attributes.size() > kMaxOptions) {
    b_.Fail(absl::StrCat("it has more than the limit of ", kMaxOptions, " attributes"));
    return {};
  }
  const auto [known, is_new] = options_.try_emplace(&attributes);
  for (const wire::Attribute& attribute : attributes) {
    if (is_new && &attribute != DeclaredType(node)) {
      known->second.emplace_back(attribute.name(), DecodeValue(b_, attribute));
    }
  }
  for (const auto& [name, value] : known->second) Spend(Weight(value) - 1);
  return known->second;
}

bool GraphReader::Spend(int64_t steps) {
  steps_ += steps;
  if (steps_ > kMaxSteps) {
    b_.Fail(
        absl::StrCat("with its calls and tuples written out, the model has more than the limit of ",
                     kMaxSteps, " nodes and operands"));
  }
  return b_.status().ok();
}

Item GraphReader::Find(std::string_view name, const Scope& scope) {
  for (const Scope* known : {&scope, &std::as_const(globals_)}) {
    if (const auto found = known->find(name); found != known->end()) return found->second;
  }
  if (const auto found = constants_.find(name); found != constants_.end()) {
    const wire::Node& constant = *found->second;
    if (constant.attributes().empty()) return b_.Fail("a constant has no value");
    return globals_[name] = DecodeValue(b_, constant.attributes(0));
  }
  if (functions_.contains(name)) return Item::Function(name, {});
  return b_.Fail(
      absl::StrCat("\"", absl::Utf8SafeCEscape(name), "\" is not defined before its use"));
}

Item GraphReader::Run() {
  const Item result = RunGraph(model_.graph(), globals_);
  return b_.status().ok() ? storage_.Read(result) : Item();
}

Item GraphReader::RunGraph(const wire::Graph& graph, Scope& scope) {
  for (const wire::Node& node : graph.nodes()) {
    if (!Spend(1 + node.inputs_size() + node.attributes_size())) return {};
    if (node.op() == "Constant") continue;
    const Node source = SourceOf(node);
    b_.SetSource(source);
    if (node.outputs_size() != 1) return b_.Fail("it must have one output");
    const NodeId first_new = b_.graph().size();
    Item result = RunNode(node, scope);
    b_.SetSource(source);
    if (const Item::Group* group = result.group();
        group && (group->depth > kMaxNestingDepth || group->total_elements > kMaxNodes)) {
      return b_.Fail(absl::StrCat("a tuple is over the limit of ", kMaxNodes, " elements or ",
                                  kMaxNestingDepth, " levels"));
    }
    if (const wire::Attribute* type = DeclaredType(node); type && Spend(type->elements_size())) {
      result = Conform(b_, result, *type);
    }
    if (result.data() && result.data()->value.id >= first_new) {
      b_.SetName(result.data()->value, source.name);
    }
    scope[node.outputs(0)] = std::move(result);
  }
  if (!b_.status().ok()) return {};
  b_.SetSource({});
  if (graph.outputs_size() != 1)
    return b_.Fail("a graph must have one output, which may be a tuple");
  return Find(graph.outputs(0).name(), scope);
}

Item GraphReader::RunNode(const wire::Node& node, const Scope& scope) {
  Items operands;
  for (const std::string& name : node.inputs()) operands.push_back(Find(name, scope));
  const std::string_view op = OpOf(node);
  const Structure* structure = FindStructure(op);
  if (structure == nullptr || structure->run == Partial) {
    for (const Item& operand : operands) Spend(Weight(operand));
  }
  if (!b_.status().ok()) return {};
  if (op.empty()) return RunCall(Find(absl::StripPrefix(node.op(), kReference), scope), operands);
  if (structure == nullptr) {
    const Rule* rule = RuleFor(op);
    return rule ? RunRule(node, *rule, operands) : b_.Fail("this op is not supported");
  }
  if (operands.size() < structure->min_operands) return b_.Fail("it has too few operands");
  return structure->run(b_, operands);
}

Item GraphReader::RunCall(const Item& callee, const Items& arguments) {
  const Item::Group* bound = callee.group();
  const auto found =
      bound && bound->function ? functions_.find(*bound->function) : functions_.end();
  if (found == functions_.end()) return b_.Fail("it calls something that is not a function");
  const wire::Graph& function = *found->second;
  const size_t given = bound->elements.size();
  if (given + arguments.size() != function.inputs_size()) {
    return b_.Fail("the number of its arguments is not that of the function");
  }
  if (running_.size() >= kMaxNestingDepth) {
    return b_.Fail(absl::StrCat("calls nest deeper than the limit of ", kMaxNestingDepth));
  }
  if (!running_.insert(&function).second) return b_.Fail("loops are not supported");
  Scope scope;
  for (int i = 0; i < function.inputs_size() && Spend(1); ++i) {
    scope[function.inputs(i).name()] = i < given ? bound->elements[i] : arguments[i - given];
  }
  const Item result = RunGraph(function, scope);
  running_.erase(&function);
  return result;
}

Item GraphReader::RunRule(const wire::Node& node, const Rule& rule, const Items& operands) {
  Items current;
  for (const Item& operand : operands) current.push_back(storage_.Read(operand));
  const wire::Attribute* type = DeclaredType(node);
  if (type == nullptr) return b_.Fail("the file does not give its type");
  Call call(b_, rule, current, OptionsOf(node), DeclaredDType(*type));
  if (!call.ok()) return {};
  const Item result = Spread(rule.read(call));
  call.CheckAllHonoured();
  if (!call.ok()) return {};

  if (const OpDef* def = FindOp(call.target()); def && (def->writes || def->op == Op::kAssign)) {
    for (const Item& operand : operands) {
      if (operand.is_tensor()) storage_.NoteWrite(operand.data()->value);
    }
  }
  if (rule.effect == Rule::Effect::kNone) return result;
  if (operands.empty() || !operands[0].is_tensor()) return b_.Fail("it must be given a tensor");
  const Value first = operands[0].data()->value;
  if (rule.effect == Rule::Effect::kView) {
    storage_.AddView(result, first);
    return result;
  }
  storage_.Write(first, result.AsValue(b_));
  return first;
}

}  // namespace kiln::mindir
