#include "compiler/ir/outline.h"

#include <openssl/sha.h>

#include <cstdint>

#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

void AppendOutline(const Graph& graph, std::string& outline) {
  for (const Node& node : graph.nodes) {
    // Equal constants are one node, so even their number depends on their values.
    if (node.literal) continue;
    absl::StrAppend(&outline, node.op_name(), "(");
    if (node.body) AppendOutline(*node.body, outline);
    outline += ')';
  }
}

}  // namespace

std::string OutlineDigest(const Graph& canonical) {
  std::string outline;
  AppendOutline(canonical, outline);
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const uint8_t*>(outline.data()), outline.size(),
         reinterpret_cast<uint8_t*>(digest.data()));
  return digest;
}

}  // namespace kiln
