#include "compiler/frontend/missing_ops.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace kiln {

void MissingOps::Add(std::string_view op, std::string_view node) {
  Uses& uses = ops_[std::string(op)];
  if (uses.count++ == 0) uses.first_node = node;
}

absl::Status MissingOps::status() const {
  if (ops_.empty()) return absl::OkStatus();
  std::string message =
      absl::StrCat("the model uses ", ops_.size(),
                   ops_.size() == 1 ? " op that is" : " ops that are", " not supported:");
  for (const auto& [op, uses] : ops_) {
    absl::StrAppend(&message, "\n  ", absl::Utf8SafeCEscape(op), ": node \"",
                    absl::Utf8SafeCEscape(uses.first_node), "\"");
    if (uses.count > 1) absl::StrAppend(&message, " and ", uses.count - 1, " more");
  }
  return absl::UnimplementedError(message);
}

}  // namespace kiln
