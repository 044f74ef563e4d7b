#include "compiler/ir/graph.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/op_table.h"

namespace kiln {

Type Type::Tuple(std::vector<Type> elements) {
  Type tuple{.kind = Kind::kTuple, .depth = 1};
  int64_t total = 0;
  for (const Type& element : elements) {
    tuple.depth = std::max(tuple.depth, element.depth + 1);
    total += int64_t{1} + element.total_elements;
  }
  tuple.total_elements = std::min<int64_t>(total, std::numeric_limits<int32_t>::max());
  tuple.elements = std::make_shared<const std::vector<Type>>(std::move(elements));
  return tuple;
}

std::string Type::ToString() const {
  if (is_tensor()) return tensor.ToString();
  if (!is_tuple()) return "state";
  const auto append = [](std::string* text, const Type& type) { *text += type.ToString(); };
  return absl::StrCat("(", absl::StrJoin(*elements, ", ", append), ")");
}

bool operator==(const Type& a, const Type& b) {
  if (a.kind != b.kind) return false;
  if (a.is_tuple()) return a.elements == b.elements || *a.elements == *b.elements;
  return !a.is_tensor() || a.tensor == b.tensor;
}

std::string_view Node::op_name() const { return def->name; }

}  // namespace kiln
