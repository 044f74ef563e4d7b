#include "compiler/onnx/translator.h"

#include <algorithm>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/strip.h"
#include "compiler/onnx/errors.h"
#include "compiler/onnx/tensors.h"

namespace kiln::onnx_import {
namespace {

using onnx::AttributeProto;
using onnx::NodeProto;

// Names the node and its op in ONNX, where the builder would name the op of the table.
absl::Status AboutNode(const NodeProto& node, std::string_view label, const absl::Status& error) {
  const std::string subject = absl::StrCat("node ", Quoted(label));
  std::string_view cause = error.message();
  if (absl::ConsumePrefix(&cause, subject)) cause.remove_prefix(cause.find(": ") + 2);
  return {error.code(),
          absl::StrCat(subject, " (", absl::Utf8SafeCEscape(node.op_type()), "): ", cause)};
}

absl::Status CheckInputs(const std::vector<Value>& inputs, Arity arity) {
  if (std::cmp_greater(inputs.size(), arity.max)) {
    return Invalid("takes at most ", arity.max, " inputs, not ", inputs.size());
  }
  for (int i = 0; i < arity.min; ++i) {
    if (i >= std::ssize(inputs) || !inputs[i].ok()) return Invalid("input ", i, " is missing");
  }
  return absl::OkStatus();
}

int CountOutputs(const NodeProto& node) {
  int count = node.output_size();
  while (count > 0 && node.output(count - 1).empty()) --count;
  return count;
}

}  // namespace

const Value* Scope::Find(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    if (const auto value = scope->values.find(name); value != scope->values.end())
      return &value->second;
  }
  return nullptr;
}

absl::StatusOr<Value> Scope::Get(std::string_view name) const {
  if (name.empty()) return Value();
  if (const Value* value = Find(name)) return *value;
  return Invalid("nothing defines ", Quoted(name));
}

absl::Status Scope::Define(std::string_view name, Value value) {
  if (values.emplace(name, value).second) return absl::OkStatus();
  return Invalid(Quoted(name), " is defined twice");
}

// ONNX wants operands first, but tools that edit models append nodes anywhere. So a node waits for
// the first input that it lacks.
absl::Status Translator::Translate(const Nodes& nodes, Scope& scope) {
  if (scope.depth > kMaxNestingDepth) {
    return absl::ResourceExhaustedError(
        absl::StrCat("functions and branches nest deeper than the limit of ", kMaxNestingDepth));
  }
  std::vector<int> inputs_found(nodes.size());
  absl::flat_hash_map<std::string_view, std::vector<int>> waiting;
  for (int next = 0; next < nodes.size(); ++next) {
    for (std::vector<int> ready = {next}; !ready.empty();) {
      const int index = ready.back();
      ready.pop_back();
      const NodeProto& node = nodes[index];
      int& found = inputs_found[index];
      while (found < node.input_size() &&
             (node.input(found).empty() || scope.Find(node.input(found))))
        ++found;
      if (found < node.input_size()) {
        waiting[node.input(found)].push_back(index);
        continue;
      }
      ABSL_RETURN_IF_ERROR(TranslateNode(node, scope));
      for (const std::string& output : node.output()) {
        if (const auto woken = waiting.extract(output)) {
          ready.insert(ready.end(), woken.mapped().begin(), woken.mapped().end());
        }
      }
    }
  }
  for (int i = 0; i < nodes.size(); ++i) {
    if (inputs_found[i] == nodes[i].input_size()) continue;
    return AboutNode(nodes[i], Label(nodes[i]),
                     Invalid("input ", Quoted(nodes[i].input(inputs_found[i])),
                             " is undefined or part of a cycle"));
  }
  return absl::OkStatus();
}

absl::Status Translator::TranslateNode(const NodeProto& node, Scope& scope) {
  if (++node_count_ > kMaxNodes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("with its functions, the model is over the limit of ", kMaxNodes, " nodes"));
  }
  const std::string_view label =
      node.name().empty() && !scope.caller.empty() ? scope.caller : Label(node);
  b_.SetSource({.name = std::string(label)});
  const NodeId first = b_.graph().size();
  const absl::StatusOr<Values> outputs = Outputs(node, label, scope);
  absl::Status status = b_.status().ok() ? outputs.status() : b_.status();
  if (!outputs.ok() && Catalog::FindMapping(node, scope.opset) == nullptr)
    status = outputs.status();
  for (int i = 0; status.ok() && i < node.output_size(); ++i) {
    if (node.output(i).empty()) continue;
    status = i < std::ssize(*outputs) && (*outputs)[i].ok()
                 ? scope.Define(node.output(i), (*outputs)[i])
                 : absl::UnimplementedError(absl::StrCat("output ", i, " is not supported"));
  }
  if (!status.ok()) return AboutNode(node, label, status);
  for (NodeId id = first; id < b_.graph().size(); ++id) {
    if (b_.graph()[id].name.empty()) b_.SetName({&b_, id}, std::string(label));
  }
  return absl::OkStatus();
}

absl::StatusOr<Translator::Values> Translator::Outputs(const NodeProto& node,
                                                       std::string_view label, const Scope& scope) {
  Values inputs;
  for (const std::string& name : node.input()) {
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), scope.Get(name));
  }
  NodeAttributes attributes;
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      attributes.emplace_back(attribute.name(), &attribute);
    } else if (scope.parameters && scope.parameters->contains(attribute.ref_attr_name())) {
      attributes.emplace_back(attribute.name(), scope.parameters->at(attribute.ref_attr_name()));
    }
  }
  folder_.CatchUp();
  if (Catalog::IsIf(node)) return TakeBranch(inputs, attributes, scope);
  if (const Mapping* mapping = Catalog::FindMapping(node, scope.opset)) {
    return Map(*mapping, node, std::move(inputs), attributes, scope.opset);
  }
  const onnx::FunctionProto* function = catalog_.FindLocalFunction(node);
  if (function == nullptr) {
    NodeProto call = node;
    call.clear_attribute();
    for (const auto& [name, attribute] : attributes) {
      (*call.add_attribute() = *attribute).set_name(name);
    }
    ABSL_ASSIGN_OR_RETURN(function, catalog_.StandardFunction(call, scope.opset, inputs));
  }
  return Inline(*function, inputs, attributes,
                {.opset = scope.opset, .depth = scope.depth + 1, .caller = label});
}

absl::StatusOr<Translator::Values> Translator::Map(const Mapping& mapping, const NodeProto& node,
                                                   Values inputs, const NodeAttributes& attributes,
                                                   int opset) {
  ABSL_RETURN_IF_ERROR(CheckInputs(inputs, mapping.inputs));
  const int count = CountOutputs(node);
  Call call(b_, folder_, opset, std::move(inputs), count);
  for (const auto& [name, attribute] : attributes) {
    absl::StatusOr<Call::AttributeValue> value = ValueOf(*attribute);
    if (!value.ok()) return About("attribute", name, value.status());
    call.SetAttribute(name, *std::move(value));
  }
  ABSL_RETURN_IF_ERROR(b_.status());
  ABSL_ASSIGN_OR_RETURN(const Value result, mapping.map(call));
  ABSL_RETURN_IF_ERROR(call.CheckAttributesUnderstood());
  Values outputs;
  if (const auto elements = result.node().type.elements) {
    for (int i = 0; i < std::min<int>(count, elements->size()); ++i)
      outputs.push_back(Element(result, i));
  } else {
    outputs.push_back(result);
  }
  folder_.CatchUp();
  for (Value& output : outputs) output = folder_.Simplest(output);
  return outputs;
}

absl::StatusOr<Translator::Values> Translator::Inline(const onnx::FunctionProto& function,
                                                      const Values& inputs,
                                                      const NodeAttributes& attributes,
                                                      Scope scope) {
  ABSL_RETURN_IF_ERROR(CheckInputs(inputs, {0, function.input_size()}));
  ABSL_ASSIGN_OR_RETURN(scope.opset, Opset(function.opset_import(), scope.opset));
  Scope::Parameters parameters(attributes.begin(), attributes.end());
  for (const AttributeProto& fallback : function.attribute_proto())
    parameters.emplace(fallback.name(), &fallback);
  scope.parameters = &parameters;
  for (int i = 0; i < function.input_size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        scope.Define(function.input(i), i < std::ssize(inputs) ? inputs[i] : Value()));
  }
  ABSL_RETURN_IF_ERROR(Translate(function.node(), scope));
  // A body may leave out the optional outputs that its call does.
  Values outputs;
  for (const std::string& name : function.output())
    outputs.push_back(scope.Get(name).value_or(Value()));
  return outputs;
}

absl::StatusOr<Translator::Values> Translator::TakeBranch(const Values& inputs,
                                                          const NodeAttributes& attributes,
                                                          const Scope& outer) {
  ABSL_RETURN_IF_ERROR(CheckInputs(inputs, 1));
  const Tensor* condition = folder_.Literal(inputs[0]);
  if (condition == nullptr || condition->elements() != 1) {
    return absl::UnimplementedError("the condition must be one value, the same at every launch");
  }
  const std::string_view name = condition->GetReal(0) != 0 ? "then_branch" : "else_branch";
  const auto attribute = std::ranges::find(attributes, name, &NodeAttributes::value_type::first);
  if (attribute == attributes.end()) return Invalid("needs a ", name);
  const onnx::GraphProto& branch = attribute->second->g();
  Scope scope = {outer.opset, outer.depth + 1, &outer, outer.parameters, outer.caller};
  for (const onnx::TensorProto& initializer : branch.initializer()) {
    const absl::StatusOr<Value> value = Constant(initializer);
    if (!value.ok()) return About("initializer", initializer.name(), value.status());
    ABSL_RETURN_IF_ERROR(scope.Define(initializer.name(), *value));
  }
  ABSL_RETURN_IF_ERROR(Translate(branch.node(), scope));
  Values outputs;
  for (const onnx::ValueInfoProto& output : branch.output()) {
    ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(), scope.Get(output.name()));
  }
  return outputs;
}

absl::StatusOr<Call::AttributeValue> Translator::ValueOf(const AttributeProto& attribute) {
  switch (attribute.type()) {
    case AttributeProto::INT:
      return attribute.i();
    case AttributeProto::FLOAT:
      return double{attribute.f()};
    case AttributeProto::STRING:
      return attribute.s();
    case AttributeProto::INTS:
      return std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end());
    case AttributeProto::TENSOR:
      return Constant(attribute.t());
    case AttributeProto::FLOATS: {
      if (constants_.contains(&attribute)) return constants_.at(&attribute);
      ABSL_ASSIGN_OR_RETURN(const Tensor floats,
                            Tensor::Allocate({DType::kFloat32, {attribute.floats_size()}}));
      std::ranges::copy(attribute.floats(), floats.As<float>().begin());
      return constants_[&attribute] = b_.Constant(floats);
    }
    default:
      return absl::UnimplementedError(absl::StrCat(
          "the type ", AttributeProto::AttributeType_Name(attribute.type()), " is not supported"));
  }
}

absl::StatusOr<Value> Translator::Constant(const onnx::TensorProto& tensor) {
  if (constants_.contains(&tensor)) return constants_.at(&tensor);
  ABSL_ASSIGN_OR_RETURN(Tensor literal, ReadTensor(tensor, file_));
  return constants_[&tensor] = b_.Constant(std::move(literal));
}

}  // namespace kiln::onnx_import
