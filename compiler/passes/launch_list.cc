#include "compiler/passes/launch_list.h"

#include <utility>

#include "compiler/ir/op_table.h"

namespace kiln {

BufferId LaunchList::AddBuffer(TensorType type, std::string buffer_name) {
  buffers.push_back({std::move(type), std::move(buffer_name)});
  return buffer_count() - 1;
}

std::vector<int> LaunchList::Writers() const {
  std::vector<int> writers(buffers.size(), -1);
  for (int i = 0; i < size(); ++i) {
    for (BufferId output : launches[i].outputs) writers[output] = i;
  }
  return writers;
}

std::vector<int> LaunchList::FirstReaders() const {
  std::vector<int> readers(buffers.size(), -1);
  for (int i = size() - 1; i >= 0; --i) {
    for (BufferId input : launches[i].inputs) readers[input] = i;
  }
  return readers;
}

std::vector<int> LaunchList::LastReaders() const {
  std::vector<int> readers(buffers.size(), -1);
  for (int i = 0; i < size(); ++i) {
    for (BufferId input : launches[i].inputs) readers[input] = i;
  }
  return readers;
}

Node InputNode(TensorType type, std::string name) {
  return {.op = Op::kInput,
          .def = &Definition(Op::kInput),
          .type = Type::Of(std::move(type)),
          .name = std::move(name)};
}

}  // namespace kiln
