#ifndef KILN_CLIENT_REWRITTEN_GRAPH_H_
#define KILN_CLIENT_REWRITTEN_GRAPH_H_

#include "absl/status/statusor.h"
#include "client/client.h"
#include "compiler/ir/graph.h"

namespace kiln {

// The graph after fusion, as its user knows it: with the model's names for inputs, outputs, symbols
// and scopes. Its weights are constants again if they are small and the graph updates none, and
// otherwise stay its last inputs. Needs CompileOptions::with_graph.
absl::StatusOr<Graph> RewrittenGraph(const CompiledProgram& compiled);

}  // namespace kiln

#endif  // KILN_CLIENT_REWRITTEN_GRAPH_H_
