#include "compiler/frontend/proto_reader.h"

#include <cstdint>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/graph_proto.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/wire_format_lite.h"
#include "proto/graph.pb.h"

namespace kiln {
namespace {

using google::protobuf::io::CodedInputStream;

// Each level of kernel bodies is a Node and a Graph, and the innermost holds a few messages more.
constexpr int kMaxMessageDepth = 2 * kMaxNestingDepth + 8;
// A graph at the node limit may have as many outputs, and as many updates.
constexpr int64_t kMaxEntries = int64_t{3} * kMaxNodes;

absl::Status TooDeep() {
  return absl::ResourceExhaustedError(
      absl::StrCat("over the nesting depth limit of ", kMaxNestingDepth));
}

absl::Status TooManyNodes() {
  return absl::ResourceExhaustedError(absl::StrCat("over the limit of ", kMaxNodes, " nodes"));
}

// Walks the fields of a Graph, at even depths, or of a Node. Malformed data is left to the parser.
absl::Status CheckBinaryLimits(std::string_view bytes, int depth, int64_t& nodes,
                               int64_t& entries) {
  using Wire = google::protobuf::internal::WireFormatLite;
  if (depth / 2 > kMaxNestingDepth) return TooDeep();
  const bool is_graph = depth % 2 == 0;
  const int nested = is_graph ? int{v1::Graph::kNodesFieldNumber} : v1::Node::kBodyFieldNumber;
  CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                      static_cast<int>(bytes.size()));
  while (const uint32_t tag = in.ReadTag()) {
    if (is_graph && ++entries > kMaxEntries) return TooManyNodes();
    if (tag != Wire::MakeTag(nested, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&in, tag)) break;
      continue;
    }
    if (is_graph && ++nodes > kMaxNodes) return TooManyNodes();
    int length = 0;
    if (!in.ReadVarintSizeAsInt(&length) || !in.Skip(length)) break;
    const std::string_view message = bytes.substr(in.CurrentPosition() - length, length);
    ABSL_RETURN_IF_ERROR(CheckBinaryLimits(message, depth + 1, nodes, entries));
  }
  return absl::OkStatus();
}

// Counts braces outside strings and comments. The graph's own entries open at `entry_depth`.
absl::Status CheckTextLimits(std::string_view text, int entry_depth) {
  int depth = 0;
  int64_t entries = 0;
  char closer = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (closer != 0) {
      if (c == '\\' && closer != '\n') ++i;
      if (c == closer) closer = 0;
    } else if (c == '"' || c == '\'' || c == '#') {
      closer = c == '#' ? '\n' : c;
    } else if (c == '{' || c == '<') {
      if (depth == entry_depth && ++entries > kMaxEntries) return TooManyNodes();
      if (++depth > kMaxMessageDepth) return TooDeep();
    } else if (c == '}' || c == '>') {
      --depth;
    }
  }
  return absl::OkStatus();
}

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int column, std::string_view message) override {
    status.Update(
        absl::InvalidArgumentError(absl::StrCat(line + 1, ":", column + 1, ": ", message)));
  }

  absl::Status status;
};

}  // namespace

absl::StatusOr<Graph> ReadBinaryProto(std::string_view bytes) {
  int64_t nodes = 0;
  int64_t entries = 0;
  ABSL_RETURN_IF_ERROR(CheckBinaryLimits(bytes, 0, nodes, entries));
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::Create<v1::Graph>(&arena);
  CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                      static_cast<int>(bytes.size()));
  in.SetRecursionLimit(kMaxMessageDepth);
  // Other messages often parse too, as nothing but unknown fields.
  if (!proto.ParseFromCodedStream(&in) || !in.ConsumedEntireMessage() ||
      (!proto.unknown_fields().empty() && proto.outputs().empty() && proto.updates().empty())) {
    return absl::InvalidArgumentError("not a binary kiln.v1.Graph");
  }
  return FromProto(proto);
}

absl::StatusOr<Graph> ReadTextProto(std::string_view text) {
  ABSL_RETURN_IF_ERROR(CheckTextLimits(text, 0));
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxMessageDepth);
  v1::Graph proto;
  if (!parser.ParseFromString(text, &proto)) {
    error.status.Update(absl::InvalidArgumentError("not a kiln.v1.Graph in text format"));
    return error.status;
  }
  return FromProto(proto);
}

absl::StatusOr<Graph> ReadJsonProto(std::string_view text) {
  ABSL_RETURN_IF_ERROR(CheckTextLimits(text, 1));
  v1::Graph proto;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(text, &proto));
  return FromProto(proto);
}

}  // namespace kiln
