#ifndef KILN_CLIENT_USER_NAMES_H_
#define KILN_CLIENT_USER_NAMES_H_

#include "client/client.h"
#include "runtime/signature.h"

namespace kiln {

inline UserNames UserNamesOf(const CompiledProgram& program) {
  UserNames names{.symbols = program.canonical.source_symbols};
  const Graph& graph = program.model.graph;
  for (NodeId input = 0; input < graph.input_count; ++input)
    names.inputs.push_back(graph[input].name);
  return names;
}

}  // namespace kiln

#endif  // KILN_CLIENT_USER_NAMES_H_
