#ifndef KILN_COMPILER_IR_CANONICAL_H_
#define KILN_COMPILER_IR_CANONICAL_H_

#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln {

struct Canonical {
  Graph graph;
  // For each node of `graph`, and for its symbols s0, s1, ..., what it was in the source.
  std::vector<NodeId> source_nodes;
  std::vector<std::string> source_symbols;
};

// Gives the one form shared by all graphs that differ only in names, scopes, paths, dead nodes,
// repeated constants and the order of nodes and constraints, inside kernel bodies too. Inputs and
// outputs keep their positions, and each node's origin is its own position.
Canonical Canonicalize(const Graph& functional);

// The 32 bytes of SHA-256 over everything in a canonical graph.
std::string Digest(const Graph& canonical);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_CANONICAL_H_
