#ifndef KILN_COMPILER_FRONTEND_PROTO_READER_H_
#define KILN_COMPILER_FRONTEND_PROTO_READER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"

namespace kiln {

// These read a v1::Graph. A parsed node takes a hundred times the bytes of an empty one on disk, so
// they check the limits on nodes and nesting before they parse.
absl::StatusOr<Graph> ReadBinaryProto(std::string_view bytes);
absl::StatusOr<Graph> ReadTextProto(std::string_view text);
absl::StatusOr<Graph> ReadJsonProto(std::string_view text);

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_PROTO_READER_H_
