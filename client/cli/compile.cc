#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/json_string.h"
#include "client/cli/progress_bar.h"
#include "client/cli/server_options.h"
#include "client/client.h"
#include "client/in_order.h"
#include "client/output_folder.h"

namespace kiln {
namespace {

// What is left of a file once it is compiled: its graph and its code are not kept.
struct Report {
  std::string file;
  absl::Status status;
  std::vector<CompiledKernel> kernels;
  std::vector<std::string> warnings;
  // Where --out put the rewritten graph.
  std::string graph;
};

std::string ToJson(const Report& report) {
  const auto kernel_json = [](std::string* out, const CompiledKernel& kernel) {
    absl::StrAppendFormat(out, R"({"name": %s, "key": %s, "cache": "%s"})", JsonString(kernel.name),
                          JsonString(kernel.key), Name(kernel.cache));
  };
  return absl::StrFormat(
      "{\"file\": %s, \"kernels\": [%s]%s%s}\n", JsonString(report.file),
      absl::StrJoin(report.kernels, ", ", kernel_json),
      report.graph.empty() ? "" : ", \"graph\": " + JsonString(report.graph),
      report.status.ok() ? "" : ", \"error\": " + JsonString(report.status.message()));
}

std::string ToText(const Report& report) {
  if (!report.status.ok()) return "";
  const int count = report.kernels.size();
  std::string text =
      absl::StrFormat("%s: %d kernel%s\n", report.file, count, count == 1 ? "" : "s");
  for (const CompiledKernel& kernel : report.kernels) {
    absl::StrAppendFormat(&text, "  %-6s %s %s\n", Name(kernel.cache), kernel.key, kernel.name);
  }
  if (!report.graph.empty()) absl::StrAppend(&text, "  wrote  ", report.graph, "\n");
  return text;
}

// Prints reports as they come, and each distinct warning once.
class Printer {
 public:
  Printer(int files, bool json) : json_(json), progress_(files) {}

  void Print(const Report& report) {
    for (const std::string& warning : report.warnings) {
      if (!warned_.insert(warning).second) continue;
      progress_.Print(stderr, absl::StrCat("kiln: ", report.file, ": warning: ", warning, "\n"));
    }
    if (!report.status.ok()) {
      ++failures_;
      progress_.Print(stderr, absl::StrCat("kiln: ", report.status.message(), "\n"));
    }
    progress_.Print(stdout, json_ ? ToJson(report) : ToText(report));
    progress_.Advance();
  }

  int failures() const { return failures_; }

 private:
  const bool json_;
  ProgressBar progress_;
  absl::flat_hash_set<std::string> warned_;
  int failures_ = 0;
};

Report CompileOne(Client& client, const std::string& file, const CompileOptions& options,
                  const std::optional<OutputFolder>& out) {
  absl::StatusOr<CompiledProgram> compiled = client.CompileFile(file, options);
  if (!compiled.ok()) return {file, compiled.status()};
  Report report = {.file = file, .warnings = std::move(compiled->warnings)};
  if (out) {
    const absl::StatusOr<std::filesystem::path> graph = out->Write(*compiled, file);
    if (!graph.ok())
      return {file, absl::UnknownError(absl::StrCat(file, ": ", graph.status().message()))};
    report.graph = *graph;
  }
  for (const CompiledKernel& kernel : compiled->kernels) {
    report.kernels.push_back({kernel.name, kernel.key, kernel.cache});
  }
  return report;
}

absl::Status ChooseWhatToEmit(std::string_view emit, Target target, CompileOptions& options) {
  options.with_binaries = absl::EqualsIgnoreCase(emit, "code");
  options.parts.source = absl::EqualsIgnoreCase(emit, "source");
  if (!options.with_binaries && !options.parts.source && !absl::EqualsIgnoreCase(emit, "info")) {
    return absl::InvalidArgumentError(
        absl::StrCat("--emit must be code, source or info, not '", emit, "'"));
  }
  if (options.parts.source && !IsAscend(target)) {
    return absl::InvalidArgumentError(
        "--emit=source needs an Ascend target; 'kiln explain --code' shows a CPU's assembly code");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompileCommand(CommandLine& line) {
  std::vector<std::string> files;
  Connection::Options server;
  CompileOptions options;
  OutputFolder::Options output;
  std::string emit;
  bool json = false;
  int jobs = 32;
  line.Argument("FILE", &files, "A graph proto, IR text or MindSpore's kernel-info JSON");
  AddServerOptions(line, &server);
  AddCompileOptions(line, &options);
  line.Option("--out", &output.path, "Write each rewritten graph and its kernels' info here",
              "DIR");
  line.Option(
      "--op-registry", &output.op_registry,
      "With --out on an Ascend target, write TBE jobs for unfused ops, by MindSpore's op registry",
      "FILE");
  line.Option("--emit", &emit,
              "How far to take Ascend kernels: info, source or code. Only code needs Huawei's "
              "compiler; it is the default, except with --op-registry",
              "STAGE");
  line.Flag("--json", &json, "Print a line of JSON for each file");
  line.Option("--jobs", &jobs, "Files to have under way at once", 1, 1024);
  line.Parse();

  ABSL_ASSIGN_OR_RETURN(const Target target, ResolveTarget(options.target));
  // TBE jobs are for MindSpore's own compiler.
  if (emit.empty()) emit = output.op_registry.empty() ? "code" : "info";
  ABSL_RETURN_IF_ERROR(ChooseWhatToEmit(emit, target, options));
  std::optional<OutputFolder> out;
  if (!output.path.empty()) {
    if (const char* rank_id = std::getenv("RANK_ID")) output.rank_id = rank_id;
    ABSL_ASSIGN_OR_RETURN(out, OutputFolder::Open(output));
    OutputFolder::RequestParts(options);
  } else if (!output.op_registry.empty()) {
    return absl::InvalidArgumentError("--op-registry needs --out");
  }
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Connect(server));
  Printer printer(files.size(), json);
  MapInOrder<Report>(
      files.size(), jobs, [&](int i) { return CompileOne(*client, files[i], options, out); },
      [&](Report report) { printer.Print(report); });
  if (printer.failures() == 0) return absl::OkStatus();
  return absl::UnknownError(
      files.size() == 1 ? ""
                        : absl::StrCat(printer.failures(), " of ", files.size(), " files failed"));
}

}  // namespace kiln
