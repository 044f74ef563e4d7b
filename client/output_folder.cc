#include "client/output_folder.h"

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <system_error>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/atomic_file.h"
#include "client/rewritten_graph.h"
#include "compiler/frontend/read_file.h"
#include "compiler/ir/graph_proto.h"
#include "compiler/ir/op_table.h"
#include "compiler/tbe/job.h"
#include "google/protobuf/text_format.h"
#include "proto/program.pb.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// It leaves room for a suffix and an extension within the 255 bytes that file systems allow.
constexpr size_t kMaxStemBytes = 200;

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; }

// A name that stays inside its folder and is not hidden there.
std::string SafeStem(std::string_view name) {
  std::string stem(name.substr(0, kMaxStemBytes));
  std::ranges::replace_if(stem, [](char c) { return c == '/' || absl::ascii_iscntrl(c); }, '_');
  return stem.empty() || stem.starts_with('.') ? "_" + stem : stem;
}

// Returns the name of the file in `folder` that now holds `content`. It replaces only a file whose
// first line is `heading`, if that is given.
absl::StatusOr<std::string> Store(const fs::path& folder, std::string_view name,
                                  std::string_view extension, std::string_view content,
                                  std::string_view heading = "") {
  ABSL_RETURN_IF_ERROR(CreateFolder(folder));
  const std::string stem = SafeStem(name);
  for (int attempt = 1;; ++attempt) {
    std::string file =
        absl::StrCat(stem, attempt == 1 ? "" : absl::StrCat("-", attempt), extension);
    if (access((folder / file).c_str(), F_OK) != 0) {
      ABSL_ASSIGN_OR_RETURN(const bool created, CreateAtomically(folder / file, content));
      if (created) return file;
    }
    const absl::StatusOr<std::string> present = ReadFile(folder / file, std::ssize(content));
    if (present.ok() && *present == content) return file;
    std::string line;
    if (!heading.empty() && std::getline(std::ifstream(folder / file), line) && line == heading) {
      ABSL_RETURN_IF_ERROR(CreateAtomically(folder / file, content, /*replace=*/true).status());
      return file;
    }
  }
}

// Stores each weight that is an input of `graph`, and adds a node that says where.
absl::Status WriteWeights(const Model& model, const fs::path& root, const fs::path& folder,
                          Graph& graph) {
  for (NodeId id = model.user_input_count(); id < graph.input_count; ++id) {
    ABSL_ASSIGN_OR_RETURN(const Tensor value, model.weights[id - model.user_input_count()].Dense());
    ABSL_ASSIGN_OR_RETURN(const std::string file,
                          Store(root / folder, graph[id].name, ".bin", value.bytes()));
    Node& node = graph.nodes.emplace_back();
    node.op = Op::kCustom;
    node.def = &Definition(Op::kCustom);
    node.type = Type::Tuple({});
    node.operands = {id};
    node.attributes = {{"type", "Weight"}, {"info_path", (folder / file).string()}};
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OutputFolder> OutputFolder::Open(const Options& options) {
  OutputFolder folder;
  folder.root_ = options.path;
  if (!std::ranges::all_of(options.rank_id, IsWordCharacter)) {
    return absl::InvalidArgumentError(
        absl::StrCat("RANK_ID must be letters, digits, '_' and '-', not '", options.rank_id, "'"));
  }
  if (!options.rank_id.empty()) folder.rank_folder_ = "rank_" + options.rank_id;
  if (!options.op_registry.empty()) {
    absl::StatusOr<std::string> text = ReadFile(options.op_registry, kMaxGraphBytes);
    absl::StatusOr<tbe::Registry> registry =
        text.ok() ? tbe::Registry::Parse(*text) : text.status();
    if (!registry.ok()) {
      return absl::Status(registry.status().code(),
                          absl::StrCat(options.op_registry, ": ", registry.status().message()));
    }
    folder.registry_ = *std::move(registry);
  }
  ABSL_RETURN_IF_ERROR(CreateFolder(folder.root_));
  return folder;
}

void OutputFolder::RequestParts(CompileOptions& options) {
  options.with_graph = true;
  options.parts.info = true;
}

absl::Status OutputFolder::WriteKernels(CompiledProgram& compiled, Graph& graph) const {
  const fs::path folder = rank_folder_ / "akg_kernel_meta";
  std::vector<std::string> paths(compiled.kernels.size());
  for (Node& node : graph.nodes) {
    // An installed custom op has no kernel to describe.
    if (node.op != Op::kCustom || node.attributes.Text("type") != "GraphKernel") continue;
    const int64_t kernel = node.attributes.Int("kernel");
    if (kernel < 0 || kernel >= std::ssize(paths) || compiled.kernels[kernel].info.empty()) {
      return absl::InternalError("the server's reply lacks a kernel's info");
    }
    if (paths[kernel].empty()) {
      ABSL_ASSIGN_OR_RETURN(const std::string file,
                            Store(root_ / folder, compiled.program->kernels(kernel).name(), ".info",
                                  compiled.kernels[kernel].info + "\n"));
      paths[kernel] = folder / file;
      const std::string& name = compiled.kernels[kernel].name = fs::path(file).stem();
      if (const std::string& source = compiled.kernels[kernel].source; !source.empty()) {
        ABSL_RETURN_IF_ERROR(Store(root_ / folder, name, ".mlir", source).status());
      }
    }
    node.attributes.Set("info_path", paths[kernel]);
  }
  return absl::OkStatus();
}

absl::Status OutputFolder::WriteJobs(const Graph& graph, Target target) const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<tbe::Job> jobs,
                        tbe::WriteJobs(graph, *registry_, target));
  const fs::path folder = root_ / rank_folder_ / "kernel_meta";
  for (const tbe::Job& job : jobs) {
    ABSL_RETURN_IF_ERROR(CreateFolder(folder));
    // A job of this name differs at most in the name of the node that it was written for.
    ABSL_RETURN_IF_ERROR(CreateAtomically(folder / (job.name + ".info"), job.json + "\n").status());
  }
  return absl::OkStatus();
}

absl::StatusOr<fs::path> OutputFolder::Write(CompiledProgram& compiled,
                                             const fs::path& source) const {
  ABSL_ASSIGN_OR_RETURN(Graph graph, RewrittenGraph(compiled));
  ABSL_ASSIGN_OR_RETURN(const Target target, ParseTarget(compiled.program->target()));
  if (registry_ && IsAscend(target)) ABSL_RETURN_IF_ERROR(WriteJobs(graph, target));
  ABSL_RETURN_IF_ERROR(WriteKernels(compiled, graph));
  ABSL_RETURN_IF_ERROR(WriteWeights(compiled.model, root_,
                                    rank_folder_ / (SafeStem(source.stem().string()) + "_weights"),
                                    graph));
  v1::Graph proto;
  ToProto(graph, &proto);
  // Of the readable forms, only this one keeps both every bit of a constant and the order of maps.
  std::string text;
  google::protobuf::TextFormat::Printer printer;
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);
  if (!printer.PrintToString(proto, &text)) return absl::InternalError("cannot print the graph");
  // It tells this source's earlier result from a file that must stay.
  std::error_code ignored;
  const std::string heading = absl::StrCat(
      "# Compiled by Kiln from ", absl::CEscape(fs::relative(source, root_, ignored).string()),
      rank_folder_.empty() ? "" : " for ", rank_folder_.string());
  ABSL_ASSIGN_OR_RETURN(const std::string file, Store(root_, source.stem().string(), ".pbtxt",
                                                      absl::StrCat(heading, "\n", text), heading));
  return root_ / file;
}

}  // namespace kiln
