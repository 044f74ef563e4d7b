#ifndef KILN_CLIENT_CLI_PLANNING_H_
#define KILN_CLIENT_CLI_PLANNING_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/cli/server_options.h"
#include "client/client.h"
#include "compiler/ir/graph.h"
#include "compiler/passes/pass.h"

namespace kiln {

// For the subcommands that plan in their own process: loads `file`, prints the flags' warnings and
// calls `use`. Errors name the file.
absl::Status WithGraph(const std::string& file, const CompileOptions& options,
                       absl::FunctionRef<absl::Status(const Graph&, const PassContext&)> use);

}  // namespace kiln

#endif  // KILN_CLIENT_CLI_PLANNING_H_
