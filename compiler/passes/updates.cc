#include "compiler/passes/updates.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/aclnn/op_kernel.h"
#include "compiler/passes/buckets.h"
#include "compiler/passes/cost.h"

namespace kiln {
namespace {

BufferId AddCopy(LaunchList& list, BufferId source, const TensorType& type) {
  Launch copy = {.inputs = {source}, .outputs = {list.AddBuffer(type)}};
  copy.body = {.nodes = {InputNode(type)}, .input_count = 1, .outputs = {{0, ""}}};
  list.launches.push_back(std::move(copy));
  return list.launches.back().outputs[0];
}

// Past this a separate copy, which compiles once, beats a larger kernel.
constexpr int kMaxOutputsWithCopies = 16;

// Has the launch that writes `source` write it again. Gives kNoBuffer if it cannot.
BufferId WriteAgain(LaunchList& list, Launch& writer, BufferId source, const Flags& flags) {
  const int room = std::min(KernelSize::Limit(flags).outputs, kMaxOutputsWithCopies);
  if (writer.kind != Launch::Kind::kFused || std::ssize(writer.outputs) >= room) return kNoBuffer;
  const NodeId value =
      writer.body.outputs[absl::c_find(writer.outputs, source) - writer.outputs.begin()].value;
  writer.body.outputs.push_back({value});
  return writer.outputs.emplace_back(list.AddBuffer(list.buffers[source].type));
}

// Moves the updates that one launch computes into its body.
class InPlaceWriter {
 public:
  // `uses` counts what needs each buffer.
  InPlaceWriter(Launch& launch, KernelSize limit, std::vector<int>& uses)
      : launch_(launch), limit_(limit), uses_(uses), size_(KernelSize::Of(launch.body)) {
    for (int i = 0; i < launch.body.input_count; ++i) {
      const auto [slot, is_new] = input_slots_.emplace(launch.inputs[i], i);
      if (!is_new) slot->second = kPassedTwice;
    }
    for (size_t i = 0; i < launch.outputs.size(); ++i)
      values_[launch.outputs[i]] = launch.body.outputs[i].value;
  }

  bool TryWrite(const LaunchList::Update& update) {
    const NodeId value = values_.at(update.value);
    const TensorType& type = launch_.body[value].type.tensor;
    const auto slot = input_slots_.find(update.input);
    const bool is_read = slot != input_slots_.end();
    // A kernel would not know that two of its inputs, or two shapes of one, are the same memory.
    if (is_read &&
        (slot->second == kPassedTwice || launch_.body[slot->second].type.tensor != type)) {
      return false;
    }
    const bool is_only_use = uses_[update.value] == 1;
    const KernelSize size =
        size_ + KernelSize{.inputs = is_read ? 0 : 1, .outputs = is_only_use ? 0 : 1};
    if (launch_.kind == Launch::Kind::kFused &&
        (size.inputs > limit_.inputs || size.outputs > limit_.outputs))
      return false;

    size_ = size;
    --uses_[update.value];
    if (is_only_use) absorbed_.insert(update.value);
    launch_.body.updates.push_back({is_read ? slot->second : size.inputs - 1, value});
    if (!is_read) {
      launch_.inputs.push_back(update.input);
      new_inputs_.push_back(InputNode(type));
    }
    return true;
  }

  void Finish() {
    Graph& body = launch_.body;
    size_t kept = 0;
    for (size_t i = 0; i < launch_.outputs.size(); ++i) {
      if (absorbed_.contains(launch_.outputs[i])) continue;
      launch_.outputs[kept] = launch_.outputs[i];
      std::swap(body.outputs[kept++], body.outputs[i]);
    }
    launch_.outputs.resize(kept);
    body.outputs.resize(kept);

    const int added = new_inputs_.size();
    RenumberUses(body, [&](NodeId id) { return id < body.input_count ? id : id + added; });
    body.nodes.insert(body.nodes.begin() + body.input_count, new_inputs_.begin(),
                      new_inputs_.end());
    body.input_count += added;
    absl::c_sort(body.updates, [](const auto& a, const auto& b) { return a.input < b.input; });
  }

 private:
  static constexpr int kPassedTwice = -1;

  Launch& launch_;
  const KernelSize limit_;
  std::vector<int>& uses_;
  KernelSize size_;
  absl::flat_hash_map<BufferId, int> input_slots_;
  absl::flat_hash_map<BufferId, NodeId> values_;
  // Outputs that only updates needed.
  absl::flat_hash_set<BufferId> absorbed_;
  std::vector<Node> new_inputs_;
};

std::vector<int> CountUses(const LaunchList& list) {
  std::vector<int> uses(list.buffers.size());
  for (const Launch& launch : list.launches) {
    for (BufferId input : launch.inputs) ++uses[input];
  }
  for (const LaunchList::Output& output : list.outputs) {
    if (output.buffer != kNoBuffer) ++uses[output.buffer];
  }
  for (const LaunchList::Update& update : list.updates) ++uses[update.value];
  return uses;
}

bool Contains(const Launch& launch, Op op) {
  return std::ranges::count(launch.body.nodes, op, &Node::op) > 0;
}

// How many launches must succeed before an input is overwritten, so that a bad label or token does
// not leave a training step half taken. On a card, Kiln does not check indices.
int LaunchesOnTrial(const LaunchList& list, Target target) {
  int count = IsAscend(target) ? 0 : list.size();
  while (count > 0 && !MayFail(list.launches[count - 1])) --count;
  return count;
}

// A given kernel stays one launch, and a scatter into a large table must not copy the table.
bool CanDeferUpdates(const Launch& launch) {
  return launch.kind != Launch::Kind::kGiven && !Contains(launch, Op::kScatter);
}

}  // namespace

bool MayFail(const Launch& launch) { return Contains(launch, Op::kGather); }

absl::Status InsertCopies(LaunchList& list, const PassContext& context) {
  const std::vector<int> writers = list.Writers();
  std::vector<bool> taken(list.buffers.size());
  for (LaunchList::Output& output : list.outputs) {
    if (output.buffer == kNoBuffer) continue;
    const BufferId source = output.buffer;
    const int writer = writers[source];
    if (writer >= 0 && !taken[source]) {
      taken[source] = true;
      continue;
    }
    output.buffer =
        writer < 0 ? kNoBuffer : WriteAgain(list, list.launches[writer], source, context.flags);
    if (output.buffer == kNoBuffer) output.buffer = AddCopy(list, source, output.type);
  }
  for (LaunchList::Update& update : list.updates) {
    if (update.value >= list.input_count) continue;
    update.value = AddCopy(list, update.value, TensorType(list.buffers[update.input].type));
  }
  return absl::OkStatus();
}

absl::Status UpdateInPlace(LaunchList& list, const PassContext& context) {
  if (list.updates.empty()) return absl::OkStatus();
  const std::vector<int> last_readers = list.LastReaders();
  std::vector<int> uses = CountUses(list);
  // In the order of the outputs, which does not depend on where the kernel is in the graph.
  const Buckets updates_by_value(list.updates.size(), list.buffer_count(),
                                 [&](int i) { return list.updates[i].value; });
  const int on_trial = LaunchesOnTrial(list, context.target);
  std::vector<LaunchList::Update> remaining;
  for (int i = 0; i < list.size(); ++i) {
    Launch& launch = list.launches[i];
    std::vector<LaunchList::Update> updates;
    for (BufferId output : launch.outputs) {
      for (int update : updates_by_value[output]) updates.push_back(list.updates[update]);
    }
    if (updates.empty()) continue;
    InPlaceWriter writer(launch, KernelSize::Limit(context.flags), uses);
    // CANN's ops do not promise to work in place.
    const bool may_write = FindAclnnOp(launch.body, context.target) == nullptr &&
                           (i >= on_trial || !CanDeferUpdates(launch));
    for (const LaunchList::Update& update : updates) {
      const bool written = may_write && last_readers[update.input] <= i && writer.TryWrite(update);
      if (!written) remaining.push_back(update);
    }
    writer.Finish();
  }
  absl::c_sort(remaining, [](const auto& a, const auto& b) { return a.input < b.input; });
  list.updates = std::move(remaining);
  return absl::OkStatus();
}

void WriteBack(LaunchList& list) {
  for (const auto& [input, value] : list.updates) {
    const Node tensor = InputNode(list.buffers[input].type);
    list.launches.push_back(
        {.body = {.nodes = {tensor, tensor}, .input_count = 2, .updates = {{0, 1}}},
         .inputs = {input, value}});
  }
  list.updates.clear();
}

}  // namespace kiln
