#include "compiler/ir/serialize.h"

#include "absl/log/check.h"
#include "compiler/ir/graph_proto.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "proto/graph.pb.h"

namespace kiln {

std::string SerializeDeterministically(const google::protobuf::MessageLite& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    CHECK(message.SerializeToCodedStream(&coded));
  }
  return bytes;
}

std::string Serialize(const Graph& graph) {
  google::protobuf::Arena arena;
  auto* proto = google::protobuf::Arena::Create<v1::Graph>(&arena);
  ToProto(graph, proto);
  return SerializeDeterministically(*proto);
}

}  // namespace kiln
