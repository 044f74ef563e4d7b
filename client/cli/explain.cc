#include <cerrno>
#include <fstream>
#include <memory>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/cache/why_missed.h"
#include "client/cli/commands.h"
#include "client/cli/planning.h"
#include "client/explain/explanation.h"
#include "client/explain/graphviz.h"

namespace kiln {
namespace {

absl::Status Save(const std::string& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content << std::flush;
  return file ? absl::OkStatus() : absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", path));
}

absl::Status PrintCode(const std::string& file, const Connection::Options& server,
                       CompileOptions options) {
  options.parts.listing = true;
  options.with_binaries = false;
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Connect(server));
  ABSL_ASSIGN_OR_RETURN(const CompiledProgram compiled, client->CompileFile(file, options));
  for (const CompiledKernel& kernel : compiled.kernels) {
    absl::PrintF("\nCode of %s\n%s", kernel.name, kernel.listing);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ExplainCommand(CommandLine& line) {
  std::string file, dot_path, svg_path;
  Connection::Options server;
  CompileOptions options;
  bool code = false;
  line.Argument("FILE", &file, "A graph of any format");
  AddServerOptions(line, &server);
  AddCompileOptions(line, &options);
  line.Option("--dot", &dot_path, "Write the fused graph in Graphviz's language", "FILE");
  line.Option("--svg", &svg_path, "Draw the fused graph; needs Graphviz", "FILE");
  line.Flag("--code", &code,
            "Show each kernel's schedule, and its assembly code or MLIR, from the server");
  line.Parse();

  std::string dot;
  ABSL_RETURN_IF_ERROR(
      WithGraph(file, options, [&](const Graph& graph, const PassContext& context) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(const Explanation explanation,
                              Explanation::Of(graph, context.target, context.flags));
        absl::PrintF("%s", explanation.ToText());
        // The rest needs no server, so one that cannot be asked is no failure.
        const absl::StatusOr<std::string> why = WhyMissed(server, graph, options);
        absl::PrintF("\n%s", why.ok()
                                 ? *why
                                 : absl::StrCat("Cache: unknown: ", why.status().message(), "\n"));
        if (!dot_path.empty() || !svg_path.empty()) dot = explanation.ToDot();
        return absl::OkStatus();
      }));
  if (!dot_path.empty()) ABSL_RETURN_IF_ERROR(Save(dot_path, dot));
  if (!svg_path.empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string svg, DrawSvg(dot));
    ABSL_RETURN_IF_ERROR(Save(svg_path, svg));
  }
  return code ? PrintCode(file, server, options) : absl::OkStatus();
}

}  // namespace kiln
