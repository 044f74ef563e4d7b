// A pack takes the place of its last member, and no member's reader comes before that. So packing
// only ever delays a launch, and never makes a cycle.

#include "compiler/passes/pack.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "compiler/passes/cost.h"
#include "compiler/passes/fingerprint.h"

namespace kiln {
namespace {

// Beyond this a kernel's own time dwarfs that of its launch.
constexpr double kSmallKernelBytes = 512 << 10;
constexpr int kMaxMembers = 8;

bool IsSmall(const Launch& launch) {
  const auto is_known_and_light = [](const Node& node) {
    return node.type.tensor.is_static() && !IsLibraryCall(node.op) &&
           EstimateBytes(node) <= kSmallKernelBytes;
  };
  return launch.kind == Launch::Kind::kFused && BytesMoved(launch.body) <= kSmallKernelBytes &&
         absl::c_all_of(launch.body.nodes, is_known_and_light);
}

// Launches that will become one.
struct Batch {
  std::vector<int> members;
  KernelSize size;
};

class Batcher {
 public:
  Batcher(const LaunchList& list, KernelSize limit)
      : list_(list), limit_(limit), first_readers_(list.FirstReaders()) {}

  std::vector<Batch> Run() && {
    // Kernels whose results no launch reads can wait for the other copies of themselves.
    std::map<Fingerprint, std::vector<int>> final_kernels;
    Batch open;
    int deadline = 0;
    for (int i = 0; i < list_.size(); ++i) {
      if (!IsSmall(list_.launches[i])) continue;
      const int needed_by = FirstReader(i);
      if (needed_by == list_.size()) {
        final_kernels[Fingerprint::OfBody(list_.launches[i].body)].push_back(i);
        continue;
      }
      if (i >= deadline) Close(open);
      Add({&i, 1}, open);
      deadline = open.members.size() == 1 ? needed_by : std::min(deadline, needed_by);
    }
    Close(open);
    for (const auto& [fingerprint, copies] : final_kernels) AddCopies(copies, open);
    Close(open);
    return std::move(batches_);
  }

 private:
  int FirstReader(int launch) const {
    int first = list_.size();
    for (BufferId output : list_.launches[launch].outputs) {
      if (first_readers_[output] >= 0) first = std::min(first, first_readers_[output]);
    }
    return first;
  }

  bool Fits(const Batch& batch) const {
    return batch.members.size() <= kMaxMembers && batch.size.Within(limit_);
  }

  Batch With(Batch batch, absl::Span<const int> launches) const {
    for (int launch : launches) {
      batch.members.push_back(launch);
      batch.size = batch.size + KernelSize::Of(list_.launches[launch].body);
    }
    return batch;
  }

  // Starts a new batch if `launches` do not fit in this one.
  void Add(absl::Span<const int> launches, Batch& batch) {
    Batch larger = With(batch, launches);
    if (!Fits(larger)) {
      Close(batch);
      larger = With({}, launches);
    }
    batch = std::move(larger);
  }

  void Close(Batch& batch) {
    if (batch.members.size() > 1) batches_.push_back(std::move(batch));
    batch = {};
  }

  // Many copies fill batches of one size, if possible with none left over. The rest join `mixed`.
  void AddCopies(absl::Span<const int> copies, Batch& mixed) {
    size_t most = 1;
    while (most < copies.size() && Fits(With({}, copies.first(most + 1)))) ++most;
    if (most == copies.size()) return Add(copies, mixed);
    size_t share = most;
    while (2 * share > most && copies.size() % share != 0) --share;
    if (copies.size() % share != 0) share = most;
    for (; copies.size() >= share; copies.remove_prefix(share)) {
      Batch batch;
      Add(copies.first(share), batch);
      Close(batch);
    }
    Add(copies, mixed);
  }

  const LaunchList& list_;
  const KernelSize limit_;
  const std::vector<int> first_readers_;
  std::vector<Batch> batches_;
};

// Gives the pack an input for each of the member's, unless it has the same already. Returns their
// positions.
std::vector<NodeId> ShareInputs(const Launch& member, Launch& pack,
                                absl::flat_hash_map<BufferId, NodeId>& slots) {
  std::vector<NodeId> positions;
  for (int i = 0; i < member.body.input_count; ++i) {
    const auto [slot, is_new] = slots.emplace(member.inputs[i], pack.body.input_count);
    if (!is_new && pack.body[slot->second].type == member.body[i].type) {
      positions.push_back(slot->second);
      continue;
    }
    positions.push_back(pack.body.input_count++);
    pack.body.nodes.push_back(member.body[i]);
    pack.inputs.push_back(member.inputs[i]);
  }
  return positions;
}

Launch Merge(std::vector<Launch> members) {
  Launch pack;
  absl::flat_hash_map<BufferId, NodeId> slots;
  std::vector<std::vector<NodeId>> input_positions;
  for (const Launch& member : members) input_positions.push_back(ShareInputs(member, pack, slots));
  for (size_t i = 0; i < members.size(); ++i) {
    Graph& body = members[i].body;
    const NodeId shift = pack.body.size() - body.input_count;
    RenumberUses(body, [&](NodeId id) {
      return id < body.input_count ? input_positions[i][id] : id + shift;
    });
    std::move(body.nodes.begin() + body.input_count, body.nodes.end(),
              std::back_inserter(pack.body.nodes));
    absl::c_move(body.outputs, std::back_inserter(pack.body.outputs));
    absl::c_copy(members[i].outputs, std::back_inserter(pack.outputs));
    absl::c_copy(members[i].origins, std::back_inserter(pack.origins));
  }
  absl::c_sort(pack.origins);
  pack.origins.erase(std::unique(pack.origins.begin(), pack.origins.end()), pack.origins.end());
  return pack;
}

}  // namespace

absl::Status Pack(LaunchList& list, const PassContext& context) {
  if (list.size() <= 1) return absl::OkStatus();
  std::vector<bool> moved(list.size());
  for (const Batch& batch : Batcher(list, KernelSize::Limit(context.flags)).Run()) {
    std::vector<Launch> members;
    for (int member : batch.members) {
      members.push_back(std::move(list.launches[member]));
      moved[member] = true;
    }
    const int last = *absl::c_max_element(batch.members);
    list.launches[last] = Merge(std::move(members));
    moved[last] = false;
  }
  std::erase_if(list.launches,
                [&](const Launch& launch) { return moved[&launch - list.launches.data()]; });
  return absl::OkStatus();
}

}  // namespace kiln
