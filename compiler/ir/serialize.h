#ifndef KILN_COMPILER_IR_SERIALIZE_H_
#define KILN_COMPILER_IR_SERIALIZE_H_

#include <string>

#include "compiler/ir/graph.h"

namespace google::protobuf {
class MessageLite;
}

namespace kiln {

// Equal messages give equal bytes. Protobuf by itself writes a map, such as a node's attributes, in
// an order that changes from one time to the next.
std::string SerializeDeterministically(const google::protobuf::MessageLite& message);

// The same, as a v1::Graph.
std::string Serialize(const Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_SERIALIZE_H_
