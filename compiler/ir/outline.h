#ifndef KILN_COMPILER_IR_OUTLINE_H_
#define KILN_COMPILER_IR_OUTLINE_H_

#include <string>

#include "compiler/ir/graph.h"

namespace kiln {

// The 32 bytes of SHA-256 over the names of a canonical graph's ops, in order. Graphs that differ
// only in types, attributes and constants share it, so it finds a graph's relatives, and identifies
// nothing. Caches keep it across releases: change it, and older programs are no longer found.
std::string OutlineDigest(const Graph& canonical);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_OUTLINE_H_
