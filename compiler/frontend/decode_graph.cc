// Apart from load.cc, so that the server's workers do not link the importers.

#include "compiler/frontend/format.h"
#include "compiler/frontend/load.h"
#include "compiler/frontend/proto_reader.h"
#include "compiler/frontend/read_file.h"
#include "compiler/info/reader.h"
#include "compiler/ir/text.h"

namespace kiln {

absl::StatusOr<Graph> DecodeGraph(std::string_view bytes, GraphFormat format) {
  if (bytes.size() > kMaxGraphBytes) return OverSizeLimit(kMaxGraphBytes);
  const std::string_view text = StripByteOrderMark(bytes);
  switch (format) {
    case GraphFormat::kBinaryProto:
      return ReadBinaryProto(bytes);
    case GraphFormat::kTextProto:
      return ReadTextProto(text);
    case GraphFormat::kJsonProto:
      return ReadJsonProto(text);
    case GraphFormat::kIrText:
      return ParseGraph(text);
    case GraphFormat::kKernelInfo:
      return ReadKernelInfo(text);
  }
  return absl::InvalidArgumentError("unknown graph format");
}

}  // namespace kiln
