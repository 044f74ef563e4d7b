#include "compiler/frontend/load.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/format.h"
#include "compiler/frontend/model_file.h"
#include "compiler/frontend/read_file.h"
#include "compiler/info/reader.h"
#include "compiler/ir/rewrite.h"
#include "compiler/mindir/import.h"
#include "compiler/onnx/import.h"

namespace kiln {
namespace {

template <typename T>
T AttributeOr(const Node& node, std::string_view name) {
  const T* value = std::get_if<T>(node.attributes.Find(name));
  return value != nullptr ? *value : T();
}

bool NamesFile(const Node& node, std::string_view type) {
  return node.op == Op::kCustom && node.body == nullptr &&
         AttributeOr<std::string>(node, "type") == type &&
         !AttributeOr<std::string>(node, "info_path").empty();
}

bool NeedsBody(const Node& node) { return NamesFile(node, "GraphKernel"); }
bool NamesWeight(const Node& node) { return NamesFile(node, "Weight"); }

// The values that the graph's nodes name for its last inputs.
absl::StatusOr<std::vector<Weight>> LoadWeights(const Graph& graph,
                                                const std::filesystem::path& path) {
  std::map<NodeId, std::string> files;
  for (const Node& node : graph.nodes) {
    if (!NamesWeight(node)) continue;
    if (node.operands.size() != 1 || node.operands[0] >= graph.input_count ||
        !files.emplace(node.operands[0], node.attributes.Text("info_path")).second) {
      return absl::InvalidArgumentError("each Weight node must take one input of its own");
    }
  }
  std::vector<Weight> weights;
  if (files.empty()) return weights;
  if (files.begin()->first != graph.input_count - std::ssize(files)) {
    return absl::InvalidArgumentError("the inputs that are weights must come last");
  }
  ABSL_ASSIGN_OR_RETURN(ModelFile source, ModelFile::Open(path));
  for (const auto& [input, file] : files) {
    ABSL_ASSIGN_OR_RETURN(
        Tensor value, source.ReadExternalWeight(graph[input].type.tensor, file, 0, std::nullopt));
    weights.emplace_back(std::move(value));
  }
  return weights;
}

// The tuple that `custom` yields, computed by the kernel in the file at `path`.
absl::StatusOr<Value> InlineKernelFile(Builder& b, const Node& custom,
                                       absl::Span<const Value> operands,
                                       const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string json, ReadFile(path, kMaxGraphBytes));
  ABSL_ASSIGN_OR_RETURN(const Graph kernel,
                        ReadKernelInfo(json, AttributeOr<std::vector<Dim>>(custom, "symbols")));
  const std::vector<Type>& declared = *custom.type.elements;
  if (kernel.input_count != operands.size() || kernel.outputs.size() != declared.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the kernel has ", kernel.input_count, " inputs and ", kernel.outputs.size(),
                     " outputs, but the node has ", operands.size(), " and ", declared.size()));
  }
  std::vector<Value> values;
  for (Node node : kernel.nodes) {
    std::vector<Value> node_operands;
    for (NodeId operand : node.operands) node_operands.push_back(values[operand]);
    node.name = node.op == Op::kFused ? custom.name : "";
    node.scope = custom.scope;
    node.origin = custom.origin;
    // MindSpore's own files declare a scalar as [1].
    values.push_back(node.op == Op::kInput ? Reshape(operands[values.size()], node.shape())
                                           : b.Copy(node, node_operands));
  }
  std::vector<Value> results;
  for (size_t i = 0; i < declared.size() && b.status().ok(); ++i) {
    results.push_back(Reshape(values[kernel.outputs[i].value], declared[i].tensor.shape));
    if (b.status().ok() && results.back().dtype() != declared[i].tensor.dtype) {
      return absl::InvalidArgumentError(
          absl::StrCat("output ", i, " is not ", declared[i].ToString()));
    }
  }
  return b.Add(Op::kMakeTuple, results);
}

absl::StatusOr<Graph> LoadBodies(const Graph& graph, const std::filesystem::path& folder) {
  return Rewrite(graph, [&](Builder& b, const Node& node, absl::Span<const Value> operands) {
    if (NamesWeight(node)) return b.Add(Op::kMakeTuple, {});
    if (!NeedsBody(node)) return b.Copy(node, operands);
    const std::filesystem::path path = folder / node.attributes.Text("info_path");
    const absl::StatusOr<Value> tuple = InlineKernelFile(b, node, operands, path);
    return tuple.ok() ? *tuple
                      : b.Fail(absl::StrCat(path.string(), ": ", tuple.status().message()));
  });
}

absl::StatusOr<Model> RunImporter(ModelFile& file, ModelFormat format) {
  switch (format) {
    case ModelFormat::kMindIr:
      return mindir::Import(file);

    case ModelFormat::kOnnx:
      return ImportOnnx(file);
  }
  return absl::InvalidArgumentError("unknown model format");
}

absl::StatusOr<Model> WithLiftedConstants(Model read) {
  ABSL_ASSIGN_OR_RETURN(Model model, LiftConstants(std::move(read.graph)));
  model.weights.insert(model.weights.begin(), read.weights.begin(), read.weights.end());
  return model;
}

absl::StatusOr<Model> Import(ModelFile& file, ModelFormat format) {
  ABSL_ASSIGN_OR_RETURN(Model imported, RunImporter(file, format));
  return WithLiftedConstants(std::move(imported));
}

// Nothing of a pipe, which can be read only once.
std::string FirstBytes(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return "";
  std::string bytes(32, '\0');
  bytes.resize(
      std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

absl::StatusOr<Model> Load(const std::filesystem::path& path) {
  const std::string extension = path.extension().string(), start = FirstBytes(path);
  ABSL_RETURN_IF_ERROR(CheckNotWrapped(start));
  if (const std::optional<ModelFormat> format = DetectModelFormat(extension, start)) {
    ABSL_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Open(path));
    return Import(file, *format);
  }
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxGraphBytes));
  ABSL_ASSIGN_OR_RETURN(const GraphFormat format, DetectFormat(extension, bytes));
  ABSL_ASSIGN_OR_RETURN(Graph graph, DecodeGraph(bytes, format));
  // Every field of a proto is optional, so `{}` would pass for a graph.
  if (graph.nodes.empty())
    return absl::InvalidArgumentError("the graph has no inputs and no nodes");
  ABSL_ASSIGN_OR_RETURN(std::vector<Weight> weights, LoadWeights(graph, path));
  if (!weights.empty() || std::ranges::any_of(graph.nodes, NeedsBody)) {
    ABSL_ASSIGN_OR_RETURN(graph, LoadBodies(graph, path.parent_path()));
  }
  return WithLiftedConstants({std::move(graph), std::move(weights)});
}

}  // namespace

absl::StatusOr<Model> DecodeModel(std::string_view bytes, ModelFormat format) {
  ModelFile file(bytes);
  return Import(file, format);
}

absl::StatusOr<Model> LoadModel(const std::filesystem::path& path) {
  absl::StatusOr<Model> model = Load(path);
  if (model.ok()) return model;
  // "FILE:LINE:COLUMN: " is what editors follow.
  const std::string_view message = model.status().message();
  const bool has_position = !message.empty() && absl::ascii_isdigit(message[0]);
  return absl::Status(model.status().code(),
                      absl::StrCat(path.string(), has_position ? ":" : ": ", message));
}

}  // namespace kiln
