#include "client/rewritten_graph.h"

#include <algorithm>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/graph_proto.h"
#include "proto/program.pb.h"

namespace kiln {
namespace {

// The N of a name like "s3" or "launch3", if it is below `count`; otherwise -1.
int NumberIn(std::string_view name, std::string_view prefix, int64_t count) {
  int number = -1;
  const bool is_numbered = absl::ConsumePrefix(&name, prefix) && absl::SimpleAtoi(name, &number);
  return is_numbered && number >= 0 && number < count ? number : -1;
}

bool WeightsFitInline(const Model& model) {
  // Text takes nearly three times as much.
  constexpr int64_t kMaxBytes = 1 << 20;
  int64_t bytes = 0;
  for (const Weight& weight : model.weights) bytes += weight.type().bytes().constant();
  return bytes <= kMaxBytes && std::ranges::all_of(model.graph.updates, [&](const auto& update) {
           return update.input < model.user_input_count();
         });
}

class Restorer {
 public:
  explicit Restorer(const CompiledProgram& compiled)
      : compiled_(compiled), source_(compiled.model.graph), b_(source_.name) {}

  absl::StatusOr<Graph> Run(const Graph& planned) && {
    if (planned.input_count != source_.input_count ||
        planned.outputs.size() != source_.outputs.size()) {
      return absl::InternalError("the server's graph does not have the model's inputs and outputs");
    }
    ABSL_ASSIGN_OR_RETURN(std::vector<Value> values, RestoreInputs());
    for (const auto& [left, right] : source_.constraints) b_.RequireEqual(left, right);
    for (const auto& [left, right] : planned.constraints)
      b_.RequireEqual(Rename(left), Rename(right));
    for (NodeId id = planned.input_count; id < planned.size(); ++id) {
      std::vector<Value> operands;
      for (NodeId operand : planned[id].operands) operands.push_back(values[operand]);
      values.push_back(b_.Copy(Restore(planned[id]), operands));
    }
    for (size_t i = 0; i < planned.outputs.size(); ++i) {
      b_.Output(values[planned.outputs[i].value], source_.outputs[i].name);
    }
    for (const auto& [input, value] : planned.updates) b_.Update(values[input], values[value]);
    return std::move(b_).Finish();
  }

 private:
  absl::StatusOr<std::vector<Value>> RestoreInputs() {
    const int first_weight = compiled_.model.user_input_count();
    const int input_count = WeightsFitInline(compiled_.model) ? first_weight : source_.input_count;
    std::vector<Value> values(source_.input_count);
    for (NodeId id = 0; id < input_count; ++id) {
      values[id] = b_.Input(source_[id].name, source_[id].type.tensor);
    }
    for (NodeId id = input_count; id < source_.input_count; ++id) {
      ABSL_ASSIGN_OR_RETURN(Tensor value, compiled_.model.weights[id - first_weight].Dense());
      values[id] = b_.Constant(std::move(value));
      b_.SetName(values[id], source_[id].name);
    }
    return values;
  }

  Dim Rename(const Dim& dim) const {
    const std::vector<std::string>& names = compiled_.canonical.source_symbols;
    return dim.Substitute([&](std::string_view symbol) {
      const int number = NumberIn(symbol, "s", std::ssize(names));
      return Dim::Symbol(number < 0 ? symbol : names[number]);
    });
  }

  Shape Rename(Shape shape) const {
    for (Dim& dim : shape) dim = Rename(dim);
    return shape;
  }

  // The last of the model's nodes that went into a launch, which is usually its result.
  const Node* SourceOf(const Node& node) const {
    const int launch = NumberIn(node.name, "launch", compiled_.program->launches_size());
    if (launch < 0) return nullptr;
    const std::vector<NodeId>& sources = compiled_.canonical.source_nodes;
    NodeId last = kNoNode;
    for (NodeId origin : compiled_.program->launches(launch).origins()) {
      if (origin >= 0 && origin < std::ssize(sources)) last = std::max(last, sources[origin]);
    }
    return last == kNoNode ? nullptr : &source_[last];
  }

  Node Restore(const Node& planned) const {
    Node node = planned;
    if (node.name.starts_with('%')) node.name.clear();
    if (const Node* source = SourceOf(planned)) {
      node.scope = source->scope;
      if (!source->name.empty()) node.name = source->name;
    }
    for (const auto& [name, value] : planned.attributes) {
      if (const auto* dims = std::get_if<Shape>(&value)) node.attributes.Set(name, Rename(*dims));
    }
    // The builder infers every other type.
    if (node.op == Op::kCustom) {
      std::vector<Type> results = *node.type.elements;
      for (Type& result : results) result.tensor.shape = Rename(result.tensor.shape);
      node.type = Type::Tuple(std::move(results));
    }
    return node;
  }

  const CompiledProgram& compiled_;
  const Graph& source_;
  Builder b_;
};

}  // namespace

absl::StatusOr<Graph> RewrittenGraph(const CompiledProgram& compiled) {
  ABSL_ASSIGN_OR_RETURN(const Graph planned, FromProto(compiled.program->graph()));
  return Restorer(compiled).Run(planned);
}

}  // namespace kiln
