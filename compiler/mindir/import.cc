#include "compiler/mindir/import.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/functionalize.h"
#include "compiler/mindir/decode.h"
#include "compiler/mindir/graph_reader.h"
#include "compiler/mindir/item.h"
#include "google/protobuf/arena.h"
#include "proto/mind_ir.pb.h"

namespace kiln::mindir {
namespace {

constexpr int64_t kNewestVersion = 3;

absl::Status About(std::string_view kind, std::string_view name, const absl::Status& status) {
  return absl::Status(status.code(), absl::StrCat(kind, " \"", absl::Utf8SafeCEscape(name),
                                                  "\": ", status.message()));
}

absl::Status CheckForm(const wire::Model& model) {
  if (!model.has_graph() || model.release().empty()) {
    return absl::InvalidArgumentError("not a MindIR model: it has no graph, or names no release");
  }
  const auto refuse = [&](std::string_view form) {
    return absl::UnimplementedError(absl::StrCat(
        "MindSpore ", absl::CHexEscape(model.release().substr(0, 64)), " wrote this file ", form));
  };
  if (model.version() < 1) return refuse("in an old form; export it with release 1.8 to 2.10");
  if (model.version() > kNewestVersion) {
    return refuse("in a newer form; export it with release 1.8 to 2.10");
  }
  if (!model.little_endian()) return refuse("on a big-endian machine, which is not supported");
  const auto is_untyped = [](const wire::Port& input) {
    return input.tensors().empty() && !input.has_type();
  };
  if (std::ranges::any_of(model.graph().inputs(), is_untyped)) {
    return refuse("without types, as for a gradient rule; export a network with mindspore.export");
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ReadWeight(ModelFile& file, const wire::Tensor& weight,
                                  std::optional<Extent> data) {
  ABSL_ASSIGN_OR_RETURN(TensorType type, DecodeType(weight));
  if (!weight.has_external()) return file.ReadWeight(std::move(type), data.value_or(Extent()));
  const wire::ExternalData& external = weight.external();
  return file.ReadExternalWeight(std::move(type), external.location(), external.offset(),
                                 external.size());
}

class Importer {
 public:
  explicit Importer(const wire::Model& model) : graph_(model.graph()), reader_(model, b_) {}

  absl::StatusOr<Model> Run(ModelFile& file, const std::vector<std::optional<Extent>>& data) && {
    ABSL_RETURN_IF_ERROR(reader_.CheckOpsAreSupported());
    for (const wire::Port& input : graph_.inputs()) {
      const std::string name = FreeName(input.name());
      if (const absl::Status added = AddInput(input, name); !added.ok()) {
        return About("input", name, added);
      }
    }
    Model model;
    for (int i = 0; i < graph_.weights_size() && b_.status().ok(); ++i) {
      const wire::Tensor& weight = graph_.weights(i);
      const std::string name = FreeName(weight.name());
      absl::StatusOr<Tensor> tensor = ReadWeight(file, weight, data[i]);
      if (!tensor.ok()) return About("weight", name, tensor.status());
      reader_.Define(weight.name(), b_.Input(name, tensor->type()));
      model.weights.push_back(*std::move(tensor));
    }
    AddOutputs(reader_.Run());
    ABSL_ASSIGN_OR_RETURN(const Graph graph, std::move(b_).Finish());
    ABSL_ASSIGN_OR_RETURN(model.graph, Functionalize(graph));
    return model;
  }

 private:
  // The user's part of "<graph>:<name>", which no other input has.
  std::string FreeName(std::string_view qualified) {
    if (!absl::ConsumePrefix(&qualified, graph_.name()) || !absl::ConsumePrefix(&qualified, ":")) {
      qualified.remove_prefix(qualified.rfind(':') + 1);
    }
    std::string name(absl::StripPrefix(qualified, "ф"));
    while (name.empty() || !names_.insert(name).second) absl::StrAppend(&name, "_", names_.size());
    return name;
  }

  // The file does not say which unknown sizes are equal, so each has a symbol of its own.
  Dim NewSymbol(std::string_view input, int axis) {
    std::string name = absl::StrCat(input.substr(0, 64), "_", axis);
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    if (absl::ascii_isdigit(name[0])) name.insert(0, "_");
    while (!symbols_.insert(name).second) absl::StrAppend(&name, "_", symbols_.size());
    return Dim::Symbol(name);
  }

  absl::Status AddInput(const wire::Port& input, const std::string& name) {
    if (input.tensors().empty()) {
      const std::optional<DType> dtype = DeclaredDType(input.type());
      if (input.type().kind() != wire::SCALAR || !dtype) {
        return absl::UnimplementedError("only tensors and numbers are supported as inputs");
      }
      reader_.Define(input.name(), Item::Data{b_.Input(name, {*dtype}), /*is_number=*/true});
      return b_.status();
    }
    ABSL_ASSIGN_OR_RETURN(TensorType type, DecodeType(input.tensors(0)));
    if (type.shape == Shape{-2}) return absl::UnimplementedError("its rank must be known");
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (type.shape[axis] == -1) type.shape[axis] = NewSymbol(name, axis);
    }
    reader_.Define(input.name(), b_.Input(name, std::move(type)));
    return b_.status();
  }

  void AddOutputs(const Item& result) {
    if (const std::vector<Item>* tuple = result.tuple()) {
      for (const Item& element : *tuple) AddOutputs(element);
    } else if (!result.is(Item::Mark::kNone) && !result.is(Item::Mark::kState)) {
      b_.Output(result.AsValue(b_), absl::StrCat("output_", b_.graph().outputs.size()));
    }
  }

  const wire::Graph& graph_;
  Builder b_;
  GraphReader reader_;
  absl::flat_hash_set<std::string> names_, symbols_;
};

}  // namespace

absl::StatusOr<Model> Import(ModelFile& file) {
  google::protobuf::Arena arena;
  auto& model = *google::protobuf::Arena::Create<wire::Model>(&arena);
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<std::optional<Extent>> data,
      file.Parse({wire::Graph::kWeightsFieldNumber, {wire::Tensor::kDataFieldNumber}}, model));
  ABSL_RETURN_IF_ERROR(CheckForm(model));
  return Importer(model).Run(file, data);
}

}  // namespace kiln::mindir
