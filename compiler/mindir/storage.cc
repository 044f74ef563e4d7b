#include "compiler/mindir/storage.h"

#include <utility>
#include <vector>

namespace kiln::mindir {

Item Storage::Read(const Item& item) {
  if (writes_.empty()) return item;
  if (const std::vector<Item>* tuple = item.tuple()) {
    std::vector<Item> elements;
    for (const Item& element : *tuple) elements.push_back(Read(element));
    return Item::Tuple(std::move(elements));
  }
  if (!item.is_tensor()) return item;
  const NodeId id = item.data()->value.id;
  if (const auto view = views_.find(id);
      view != views_.end() && view->second.writes != writes_[view->second.base]) {
    return b_.Fail("reading a view after its tensor was overwritten is not supported");
  }
  const auto content = contents_.find(id);
  return content == contents_.end() ? item : content->second;
}

void Storage::Write(Value target, Value value) {
  const Op op = target.node().op;
  if (views_.contains(target.id) || op == Op::kLoad || op == Op::kAssign || op == Op::kConstant) {
    b_.Fail("overwriting a view or a constant is not supported");
  }
  value = BroadcastTo(Cast(value, target.dtype()), target.shape());
  if (op == Op::kInput) {
    b_.Add(Op::kAssign, {target, value});
  } else {
    // A snapshot, in case the value is an input that changes later.
    contents_[target.id] = b_.Add(Op::kLoad, {value});
  }
  ++writes_[target.id];
}

void Storage::AddView(const Item& view, Value base) {
  if (const std::vector<Item>* tuple = view.tuple()) {
    for (const Item& element : *tuple) AddView(element, base);
  } else if (view.is_tensor() && view.data()->value.id != base.id) {
    const auto outer = views_.find(base.id);
    const NodeId root = outer == views_.end() ? base.id : outer->second.base;
    const auto writes = writes_.find(root);
    views_[view.data()->value.id] = {root, writes == writes_.end() ? 0 : writes->second};
  }
}

void Storage::NoteWrite(Value target) {
  if (target.node().op == Op::kInput) ++writes_[target.id];
}

}  // namespace kiln::mindir
