#include "compiler/onnx/import.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "compiler/ir/rewrite.h"
#include "compiler/onnx/catalog.h"
#include "compiler/onnx/element_type.h"
#include "compiler/onnx/errors.h"
#include "compiler/onnx/tensors.h"
#include "compiler/onnx/translator.h"
#include "google/protobuf/arena.h"

namespace kiln {
namespace onnx_import {
namespace {

using Names = absl::flat_hash_set<std::string_view>;

// Gives the inputs' sizes their symbols. Sizes with one name share one, and each other has its own.
class Symbols {
 public:
  Dim SizeOf(const onnx::TensorShapeProto::Dimension& dim, std::string_view input, int axis) {
    int64_t number = dim.has_dim_value() ? dim.dim_value() : -1;
    const std::string& name = dim.dim_param();
    const bool is_number = dim.has_dim_value() || absl::SimpleAtoi(name, &number);
    if (is_number && number >= 0) return number;
    if (is_number || name.empty() || name == "?" || name == "None")
      return Fresh(absl::StrCat(input, "_", axis));
    // A name such as "past + 1" is only a name: exporters do not keep to what it says.
    if (!named_.contains(name)) named_.emplace(name, Fresh(name));
    return named_.at(name);
  }

 private:
  Dim Fresh(std::string_view wish) {
    constexpr size_t kMaxLength = 64;
    std::string name(wish.substr(0, kMaxLength));
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    if (absl::ascii_isdigit(name[0])) name.insert(0, "_");
    while (!taken_.insert(name).second) absl::StrAppend(&name, "_", taken_.size());
    return Dim::Symbol(name);
  }

  absl::flat_hash_map<std::string, Dim> named_;
  absl::flat_hash_set<std::string> taken_;
};

absl::StatusOr<TensorType> TypeOf(const onnx::ValueInfoProto& input, Symbols& symbols) {
  if (!input.type().has_tensor_type())
    return absl::UnimplementedError("only tensors are supported");
  const onnx::TypeProto::Tensor& declared = input.type().tensor_type();
  if (!declared.has_shape()) return absl::UnimplementedError("the model must state its rank");
  if (declared.shape().dim_size() > kMaxRank)
    return Invalid("the rank is above the limit of ", kMaxRank);
  TensorType type;
  ABSL_ASSIGN_OR_RETURN(type.dtype, ElementType(declared.elem_type()));
  for (const auto& dim : declared.shape().dim())
    type.shape.push_back(symbols.SizeOf(dim, input.name(), type.rank()));
  return type;
}

// An input that has an initializer is a weight, as older exporters list them all.
absl::Status AddInputs(const onnx::GraphProto& graph, Builder& b, Scope& scope) {
  Names initialized;
  for (const onnx::TensorProto& initializer : graph.initializer())
    initialized.insert(initializer.name());
  Symbols symbols;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (initialized.contains(input.name())) continue;
    const absl::StatusOr<TensorType> type = TypeOf(input, symbols);
    if (!type.ok()) return About("input", input.name(), type.status());
    ABSL_RETURN_IF_ERROR(scope.Define(input.name(), b.Input(input.name(), *type)));
  }
  return b.status();
}

void FindUsedNames(const onnx::GraphProto& graph, Names& used) {
  for (const onnx::ValueInfoProto& output : graph.output()) used.insert(output.name());
  for (const onnx::NodeProto& node : graph.node()) {
    used.insert(node.input().begin(), node.input().end());
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) FindUsedNames(attribute.g(), used);
    }
  }
}

// Gives the weights, which become inputs. The other initializers become constants.
absl::StatusOr<std::vector<Weight>> AddInitializers(
    const onnx::GraphProto& graph, const std::vector<std::optional<Extent>>& extents,
    ModelFile& file, Builder& b, Scope& scope) {
  if (graph.sparse_initializer_size() > 0)
    return absl::UnimplementedError("sparse initializers are not supported");
  Names used;
  FindUsedNames(graph, used);
  std::vector<Weight> weights;
  std::vector<std::pair<std::string_view, Tensor>> constants;
  for (int i = 0; i < graph.initializer_size(); ++i) {
    const std::string& name = graph.initializer(i).name();
    if (!used.contains(name)) continue;
    const absl::StatusOr<Tensor> tensor = ReadTensor(graph.initializer(i), file, extents[i]);
    if (!tensor.ok()) return About("initializer", name, tensor.status());
    if (IsFloat(tensor->dtype()) && tensor->elements() > 1) {
      ABSL_RETURN_IF_ERROR(scope.Define(name, b.Input(name, tensor->type())));
      weights.push_back(*tensor);
    } else {
      constants.emplace_back(name, *tensor);
    }
  }
  for (const auto& [name, tensor] : constants) {
    const Value constant = b.Constant(tensor);
    b.SetName(constant, std::string(name));
    ABSL_RETURN_IF_ERROR(scope.Define(name, constant));
  }
  ABSL_RETURN_IF_ERROR(b.status());
  return weights;
}

absl::StatusOr<Model> Import(ModelFile& file) {
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  ABSL_ASSIGN_OR_RETURN(const auto extents, file.Parse(InitializerFields(), proto));
  const onnx::GraphProto& graph = proto.graph();
  if (graph.output_size() == 0 || proto.opset_import_size() == 0) {
    return Invalid("not an ONNX model, or cut short: it needs a graph with outputs, and an opset");
  }
  Scope scope;
  ABSL_ASSIGN_OR_RETURN(scope.opset, Opset(proto.opset_import(), 1));
  Catalog catalog(proto);
  ABSL_RETURN_IF_ERROR(catalog.CheckOps(graph.node(), scope.opset));

  Builder b(graph.name());
  ABSL_RETURN_IF_ERROR(AddInputs(graph, b, scope));
  ABSL_ASSIGN_OR_RETURN(std::vector<Weight> weights,
                        AddInitializers(graph, extents, file, b, scope));
  ABSL_RETURN_IF_ERROR(Translator(b, catalog, file).Translate(graph.node(), scope));
  for (const onnx::ValueInfoProto& output : graph.output()) {
    const Value* value = scope.Find(output.name());
    if (value == nullptr) return Invalid("nothing defines output ", Quoted(output.name()));
    b.Output(*value, output.name());
  }
  ABSL_ASSIGN_OR_RETURN(Graph translated, std::move(b).Finish());
  return Model{RemoveDeadNodes(std::move(translated)), std::move(weights)};
}

}  // namespace
}  // namespace onnx_import

absl::StatusOr<Model> ImportOnnx(ModelFile& file) { return onnx_import::Import(file); }

}  // namespace kiln
