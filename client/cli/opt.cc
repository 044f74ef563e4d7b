#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands.h"
#include "client/cli/planning.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pipeline.h"

namespace kiln {
namespace {

// All but the last, which would leave the kernels without their bodies.
std::vector<std::string> DefaultPasses(const Flags& flags) {
  std::vector<std::string> passes;
  for (std::string_view pass : PassNames()) {
    if (flags.Runs(pass) && pass != "custom") passes.emplace_back(pass);
  }
  return passes;
}

absl::Status PrintAfter(const std::string& passes, const Graph& graph, const PassContext& context) {
  std::vector<std::string> names = absl::StrSplit(passes, absl::ByAnyChar(", "), absl::SkipEmpty());
  if (names.empty()) names = DefaultPasses(context.flags);
  ABSL_ASSIGN_OR_RETURN(Graph functional, Functionalize(graph));
  ABSL_ASSIGN_OR_RETURN(const Graph result, RunPasses(std::move(functional), names, context));
  absl::PrintF("%s", ToText(result));
  return absl::OkStatus();
}

}  // namespace

absl::Status OptCommand(CommandLine& line) {
  std::string file, passes;
  CompileOptions options;
  line.Argument("FILE", &file, "IR text, or a graph of any other format");
  line.Option("--passes", &passes,
              absl::StrCat("Passes to run, with commas between; by default the whole pipeline: ",
                           absl::StrJoin(PassNames(), ", ")),
              "NAMES");
  AddPlanningOptions(line, &options);
  line.Parse();
  return WithGraph(file, options, [&](const Graph& graph, const PassContext& context) {
    return PrintAfter(passes, graph, context);
  });
}

}  // namespace kiln
