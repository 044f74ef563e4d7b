#include "tests/mindir/model_writer.h"

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"

namespace kiln::mindir {
namespace {

void SetType(wire::Tensor& tensor, const ModelWriter::Sizes& shape) {
  tensor.set_dtype(wire::FLOAT);
  tensor.mutable_shape()->Assign(shape.begin(), shape.end());
}

}  // namespace

ModelWriter::ModelWriter(std::string_view graph_name) {
  model_.set_release("2.10.0");
  model_.set_version(3);
  model_.mutable_graph()->set_name(graph_name);
  model_.mutable_graph()->add_outputs();
}

std::string ModelWriter::Qualified(std::string_view name) const {
  return absl::StrCat(model_.graph().name(), ":", name);
}

std::string ModelWriter::Input(std::string_view name, const Sizes& shape) {
  wire::Port& input = *model_.mutable_graph()->add_inputs();
  input.set_name(Qualified(name));
  SetType(*input.add_tensors(), shape);
  return input.name();
}

std::string ModelWriter::Weight(std::string_view name, const std::vector<float>& values) {
  wire::Tensor& weight = *model_.mutable_graph()->add_weights();
  weight.set_name(Qualified(name));
  SetType(weight, {std::ssize(values)});
  weight.set_data(values.data(), values.size() * sizeof(float));
  return weight.name();
}

wire::Attribute& ModelWriter::AddNode(std::string_view op, std::string_view attribute) {
  wire::Graph& graph = *model_.mutable_graph();
  wire::Node& node = *graph.add_nodes();
  node.set_op(op);
  node.add_outputs(Qualified(absl::StrCat(graph.nodes_size())));
  graph.mutable_outputs(0)->set_name(node.outputs(0));
  node.add_attributes()->set_name(attribute);
  return *node.mutable_attributes(0);
}

std::string ModelWriter::Integer(int64_t value) {
  wire::Attribute& number = AddNode("Constant", "value");
  number.set_kind(wire::INT64);
  number.set_integer(value);
  return Last();
}

std::string ModelWriter::Integers(const Sizes& values) {
  wire::Attribute& tuple = AddNode("Constant", "value");
  tuple.set_kind(wire::TUPLE);
  for (const int64_t value : values) {
    wire::Attribute& element = *tuple.add_elements();
    element.set_kind(wire::INT64);
    element.add_integers(value);
  }
  return Last();
}

std::string ModelWriter::Op(std::string_view op, const std::vector<std::string>& operands,
                            const Sizes& shape, const std::string& attributes) {
  wire::Primitive& primitive = *model_.add_primitives();
  CHECK(google::protobuf::TextFormat::ParseFromString(attributes, &primitive));
  primitive.set_op(op);
  primitive.set_name(absl::StrCat(op, ":", model_.primitives_size()));

  wire::Attribute& type = AddNode("REF::" + primitive.name(), "shape");
  if (shape != Sizes{-2}) type.set_kind(wire::TENSORS);
  SetType(*type.add_tensors(), shape);
  wire::Node& node = *model_.mutable_graph()->mutable_nodes()->rbegin();
  node.mutable_inputs()->Assign(operands.begin(), operands.end());
  node.set_path(absl::StrCat("Default/net/", op, "-op", model_.primitives_size()));
  return Last();
}

}  // namespace kiln::mindir
