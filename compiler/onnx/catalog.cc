#include "compiler/onnx/catalog.h"

#include <algorithm>
#include <exception>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "compiler/onnx/element_type.h"
#include "onnx/defs/schema.h"

namespace kiln::onnx_import {
namespace {

constexpr int kOldestOpset = 7;
constexpr int kNewestOpset = 29;
// The schemas end at an older opset, and these functions have changed since.
constexpr int kNewestOpsetOfSchemas = 27;
constexpr std::string_view kChangedFunctions[] = {"CausalConvWithState", "HammingWindow",
                                                  "LinearAttention"};

bool IsStandard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

const absl::flat_hash_map<std::string_view, Mapping>& Mappings() {
  static const absl::NoDestructor mappings([] {
    absl::flat_hash_map<std::string_view, Mapping> all;
    for (const auto family : {ElementwiseMappings, IndexingMappings, LayerMappings,
                              ReductionMappings, ShapeMappings, WindowMappings}) {
      for (const Mapping& mapping : family()) all.emplace(mapping.op, mapping);
    }
    return all;
  }());
  return *mappings;
}

const onnx::OpSchema* Schema(const onnx::NodeProto& node, int opset) {
  return onnx::OpSchemaRegistry::Schema(node.op_type(), opset);
}

const onnx::OpSchema* FunctionSchema(const onnx::NodeProto& node, int opset) {
  if (!IsStandard(node.domain())) return nullptr;
  if (opset > kNewestOpsetOfSchemas && absl::c_linear_search(kChangedFunctions, node.op_type())) {
    return nullptr;
  }
  const onnx::OpSchema* schema = Schema(node, opset);
  return schema && (schema->HasFunction() || schema->HasContextDependentFunction()) ? schema
                                                                                    : nullptr;
}

onnx::TypeProto TypeOf(Value value) {
  onnx::TypeProto type;
  if (!value.ok()) return type;
  type.mutable_tensor_type()->set_elem_type(DataType(value.dtype()));
  onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (const Dim& size : value.shape()) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (size.is_constant()) dim.set_dim_value(size.constant());
  }
  return type;
}

absl::StatusOr<onnx::FunctionProto> Body(const onnx::OpSchema& schema, const onnx::NodeProto& node,
                                         int opset, const std::vector<onnx::TypeProto>& types) try {
  schema.Verify(node);
  onnx::FunctionProto body;
  if (const onnx::FunctionProto* fixed =
          schema.HasFunction() ? schema.GetFunction(opset) : nullptr) {
    body = *fixed;
  } else if (!schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node, types),
                                                   body, opset)) {
    return Invalid("ONNX defines no function for these inputs and attributes");
  }
  for (const auto& [name, attribute] : schema.attributes()) {
    if (attribute.default_value.has_type()) *body.add_attribute_proto() = attribute.default_value;
  }
  return body;
} catch (const std::exception& error) {
  return Invalid(absl::Utf8SafeCEscape(error.what()));
}

std::string FullName(const onnx::NodeProto& node, int opset) {
  if (!IsStandard(node.domain())) return absl::StrCat(node.domain(), ".", node.op_type());
  if (opset >= kOldestOpset) return node.op_type();
  return absl::StrCat(node.op_type(), " from before opset ", kOldestOpset);
}

}  // namespace

absl::StatusOr<int> Opset(const OpsetImports& imports, int inherited) {
  for (const onnx::OperatorSetIdProto& import : imports) {
    if (!IsStandard(import.domain())) continue;
    if (import.version() >= 1 && import.version() <= kNewestOpset) return import.version();
    return absl::UnimplementedError(absl::StrCat(
        "opset ", import.version(), " is not supported; use ", kOldestOpset, " to ", kNewestOpset));
  }
  return inherited;
}

std::string_view Label(const onnx::NodeProto& node) {
  // Each node of the graph keeps a copy.
  constexpr size_t kMaxLength = 256;
  const std::string_view name =
      node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
  size_t length = std::min(name.size(), kMaxLength);
  while (length > 0 && length < name.size() && (name[length] & 0xC0) == 0x80) --length;
  return name.substr(0, length);
}

Catalog::Catalog(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& function : model.functions()) {
    local_functions_[{function.domain(), function.name(), function.overload()}] = &function;
  }
}

bool Catalog::IsIf(const onnx::NodeProto& node) {
  return node.op_type() == "If" && IsStandard(node.domain());
}

const Mapping* Catalog::FindMapping(const onnx::NodeProto& node, int opset) {
  const auto mapping = Mappings().find(node.op_type());
  if (mapping == Mappings().end() || !IsStandard(node.domain())) return nullptr;
  // An older model will do where its ops have not changed since.
  if (opset < kOldestOpset && Schema(node, opset) != Schema(node, kOldestOpset)) return nullptr;
  return &mapping->second;
}

const onnx::FunctionProto* Catalog::FindLocalFunction(const onnx::NodeProto& node) const {
  const auto function =
      local_functions_.find(FunctionName{node.domain(), node.op_type(), node.overload()});
  return function != local_functions_.end() ? function->second : nullptr;
}

absl::StatusOr<const onnx::FunctionProto*> Catalog::StandardFunction(
    const onnx::NodeProto& node, int opset, absl::Span<const Value> inputs) {
  const onnx::OpSchema* schema = FunctionSchema(node, opset);
  if (schema == nullptr) return absl::UnimplementedError("the op is not supported");
  std::vector<onnx::TypeProto> types;
  for (const Value input : inputs) types.push_back(TypeOf(input));
  ABSL_ASSIGN_OR_RETURN(onnx::FunctionProto body, Body(*schema, node, opset, types));
  return &bodies_.emplace_back(std::move(body));
}

absl::Status Catalog::CheckOps(const Nodes& nodes, int opset) {
  MissingOps missing;
  FindMissing(nodes, opset, 0, missing);
  return missing.status();
}

void Catalog::FindMissing(const Nodes& nodes, int opset, int depth, MissingOps& missing) {
  // The translation reports this limit.
  if (depth > kMaxNestingDepth) return;
  for (const onnx::NodeProto& node : nodes) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      FindMissing(attribute.g().node(), opset, depth + 1, missing);
    }
    if (IsIf(node) || FindMapping(node, opset) != nullptr) continue;
    if (const onnx::FunctionProto* function = FindLocalFunction(node)) {
      if (!checked_.insert(function).second) continue;
      FindMissing(function->node(), Opset(function->opset_import(), opset).value_or(opset),
                  depth + 1, missing);
    } else if (!HasStandardFunction(node, opset, depth)) {
      missing.Add(FullName(node, opset), Label(node));
    }
  }
}

// The inputs' types are not known yet, but any will show which ops the body needs.
bool Catalog::HasStandardFunction(const onnx::NodeProto& node, int opset, int depth) {
  const onnx::OpSchema* schema = FunctionSchema(node, opset);
  if (schema == nullptr) return false;
  onnx::TypeProto real;
  real.mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
  const auto body = Body(*schema, node, opset, std::vector(node.input_size(), real));
  if (!body.ok()) return true;
  MissingOps missing;
  FindMissing(body->node(), opset, depth + 1, missing);
  return missing.status().ok();
}

}  // namespace kiln::onnx_import
