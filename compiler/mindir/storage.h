#ifndef KILN_COMPILER_MINDIR_STORAGE_H_
#define KILN_COMPILER_MINDIR_STORAGE_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/builder.h"
#include "compiler/mindir/item.h"

namespace kiln::mindir {

// Follows MindSpore's in-place ops, which may overwrite any tensor, where the IR only lets inputs
// be overwritten. A write that would have to show through a view fails the builder.
class Storage {
 public:
  explicit Storage(Builder& b) : b_(b) {}

  // The item with each tensor as it is now.
  Item Read(const Item& item);
  void Write(Value target, Value value);

  void AddView(const Item& view, Value base);
  // For an op of the table that may have overwritten the tensor.
  void NoteWrite(Value target);

 private:
  struct View {
    NodeId base;
    int64_t writes;
  };

  Builder& b_;
  absl::flat_hash_map<NodeId, Value> contents_;
  absl::flat_hash_map<NodeId, int64_t> writes_;
  absl::flat_hash_map<NodeId, View> views_;
};

}  // namespace kiln::mindir

#endif  // KILN_COMPILER_MINDIR_STORAGE_H_
