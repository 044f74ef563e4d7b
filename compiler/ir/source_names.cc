#include "compiler/ir/source_names.h"

#include <charconv>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace kiln {

std::string WithSourceNames(std::string_view message, const Canonical& canonical,
                            const Graph& source) {
  constexpr std::string_view kMarker = "node %";
  std::string result;
  for (size_t at; (at = message.find(kMarker)) != message.npos;) {
    absl::StrAppend(&result, message.substr(0, at));
    message.remove_prefix(at + kMarker.size());
    size_t position = canonical.source_nodes.size();
    const char* end = std::from_chars(message.begin(), message.end(), position).ptr;
    if (position >= canonical.source_nodes.size()) {
      absl::StrAppend(&result, kMarker);
      continue;
    }
    message.remove_prefix(end - message.data());

    const NodeId id = canonical.source_nodes[position];
    const Node& node = source[id];
    if (node.name.empty()) {
      absl::StrAppend(&result, kMarker, node.origin == kNoNode ? id : node.origin);
    } else {
      absl::StrAppend(&result, "node \"", absl::Utf8SafeCEscape(node.name), "\"");
    }
    if (node.scope.empty()) continue;
    // The scope follows the op, where the message gives one.
    const size_t op_end = message.starts_with(" (") ? message.find(')') + 1 : 0;
    absl::StrAppend(&result, message.substr(0, op_end), " in ", absl::Utf8SafeCEscape(node.scope));
    message.remove_prefix(op_end);
  }
  return absl::StrCat(result, message);
}

absl::Status WithSourceNames(const absl::Status& status, const Canonical& canonical,
                             const Graph& source) {
  return absl::Status(status.code(), WithSourceNames(status.message(), canonical, source));
}

}  // namespace kiln
