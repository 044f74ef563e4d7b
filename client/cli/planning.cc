#include "client/cli/planning.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/flags.h"
#include "compiler/frontend/load.h"

namespace kiln {

absl::Status WithGraph(const std::string& file, const CompileOptions& options,
                       absl::FunctionRef<absl::Status(const Graph&, const PassContext&)> use) {
  ABSL_ASSIGN_OR_RETURN(const Target target, ResolveTarget(options.target));
  const Flags flags = ParseFlags(options.flags);
  for (const std::string& warning : flags.warnings)
    absl::FPrintF(stderr, "kiln: warning: %s\n", warning);
  ABSL_ASSIGN_OR_RETURN(const Model model, LoadModel(file));
  const absl::Status status = use(model.graph, {target, flags});
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(file, ": ", status.message()));
}

}  // namespace kiln
