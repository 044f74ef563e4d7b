#ifndef KILN_CLIENT_CLI_CACHE_WHY_MISSED_H_
#define KILN_CLIENT_CLI_CACHE_WHY_MISSED_H_

#include <string>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/connection.h"
#include "compiler/ir/graph.h"

namespace kiln {

// Lines that say whether the server has the graph's program, and how the request differs from the
// nearest that it does have or, for a cached program, had before. Nothing is compiled.
absl::StatusOr<std::string> WhyMissed(const Connection::Options& server, const Graph& graph,
                                      const CompileOptions& options);

}  // namespace kiln

#endif  // KILN_CLIENT_CLI_CACHE_WHY_MISSED_H_
