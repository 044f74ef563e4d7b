#ifndef KILN_CLIENT_EXPLAIN_GRAPHVIZ_H_
#define KILN_CLIENT_EXPLAIN_GRAPHVIZ_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// Draws a DOT graph as SVG, with the `dot` program on the PATH.
absl::StatusOr<std::string> DrawSvg(std::string_view dot);

}  // namespace kiln

#endif  // KILN_CLIENT_EXPLAIN_GRAPHVIZ_H_
