// Consecutive stretches of a body's nodes never form a cycle, so splitting only has to choose where
// each one ends.

#include "compiler/passes/split.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "compiler/passes/cost.h"
#include "compiler/passes/order.h"
#include "compiler/passes/outline.h"
#include "compiler/passes/roles.h"
#include "compiler/passes/updates.h"

namespace kiln {
namespace {

// How far the outputs of a stretch may exceed the limit, in the hope that later nodes consume them.
constexpr int kOutputSlack = 16;

// Cuts the steps of a body: its nodes that are neither inputs nor repeated.
class Cutter {
 public:
  Cutter(const Graph& body, std::vector<Role> roles, KernelSize limit)
      : body_(body),
        limit_(limit),
        roles_(std::move(roles)),
        last_use_(body.size(), -1),
        is_result_(body.size()),
        seen_in_(body.size(), -1) {
    for (NodeId id = body.input_count; id < body.size(); ++id) {
      if (roles_[id] == Role::kRepeated) continue;
      roles_[id] = Role::kFusible;
      ForEachSource(body, roles_, id, [&](NodeId source) { last_use_[source] = steps_.size(); });
      steps_.push_back(id);
    }
    for (const Graph::Output& output : body.outputs) is_result_[output.value] = true;
    for (const Graph::Update& update : body.updates) is_result_[update.value] = true;

    crossing_bytes_.resize(steps_.size() + 1);
    for (int step = 0; step < size(); ++step) {
      const NodeId id = steps_[step];
      if (last_use_[id] < 0) continue;
      const double bytes = EstimateBytes(body[id]) * (is_result_[id] ? 1 : 2);
      crossing_bytes_[step + 1] += bytes;
      crossing_bytes_[last_use_[id] + 1] -= bytes;
    }
    std::partial_sum(crossing_bytes_.begin(), crossing_bytes_.end(), crossing_bytes_.begin());
  }

  // A step that exceeds the limit on its own becomes a plain op.
  Partition Cut() && {
    Partition partition = {.group_of = std::vector<int>(body_.size(), Partition::kNoGroup)};
    for (int begin = 0; begin < size();) {
      const std::optional<int> end = ChooseEnd(begin);
      for (const int stop = end.value_or(begin + 1); begin < stop; ++begin) {
        partition.group_of[steps_[begin]] = partition.plain_reasons.size();
      }
      partition.plain_reasons.push_back(end ? "" : "it has more inputs than GE allows");
    }
    partition.roles = std::move(roles_);
    return partition;
  }

 private:
  int size() const { return static_cast<int>(steps_.size()); }

  // The cheapest cut in the far half of those that fit, so that stretches are not needlessly short.
  std::optional<int> ChooseEnd(int begin) {
    const std::vector<int> ends = EndsThatFit(begin);
    if (ends.empty()) return std::nullopt;
    int best = ends.back();
    if (best == size()) return best;
    for (auto end = ends.rbegin(); end != ends.rend() && 2 * *end >= begin + ends.back(); ++end) {
      if (crossing_bytes_[*end] < crossing_bytes_[best]) best = *end;
    }
    return best;
  }

  std::vector<int> EndsThatFit(int begin) {
    std::vector<int> ends;
    KernelSize stretch;
    for (int step = begin; step < size(); ++step) {
      const NodeId id = steps_[step];
      Include(id, begin, stretch);
      ++stretch.outputs;
      ForEachSource(body_, roles_, id, [&](NodeId source) {
        const bool is_consumed =
            source >= steps_[begin] && last_use_[source] == step && !is_result_[source];
        if (is_consumed && std::exchange(consumed_in_[source], begin) != begin) --stretch.outputs;
      });
      if (stretch.Within(limit_)) ends.push_back(step + 1);
      if (stretch.ops > limit_.ops || stretch.inputs > limit_.inputs ||
          stretch.outputs - kOutputSlack > limit_.outputs)
        break;
    }
    return ends;
  }

  // Counts a node, the repeated nodes that it needs, and the inputs that they read.
  void Include(NodeId id, int begin, KernelSize& stretch) {
    seen_in_[id] = begin;
    stretch.ops += IsCountedOp(body_[id]);
    for (NodeId operand : body_[id].operands) {
      if (std::exchange(seen_in_[operand], begin) == begin) continue;
      if (roles_[operand] == Role::kRepeated) {
        Include(operand, begin, stretch);
      } else {
        ++stretch.inputs;
      }
    }
  }

  const Graph& body_;
  const KernelSize limit_;
  std::vector<Role> roles_;
  std::vector<NodeId> steps_;
  // For each node, the last step that reads it.
  std::vector<int> last_use_;
  std::vector<bool> is_result_;
  // For each node, the beginning of the stretch that last counted it.
  std::vector<int> seen_in_;
  std::vector<int> consumed_in_ = seen_in_;
  // What a cut before each step adds to the bytes moved.
  std::vector<double> crossing_bytes_;
};

Partition Cut(const Graph& body, KernelSize limit, Target target, Repeat repeat) {
  return Cutter(body, AssignRoles(body, target, repeat), limit).Cut();
}

// Moves launches from the buffers of `pieces`, the list for the body of `whole`, to those of
// `list`.
std::vector<Launch> Substitute(const Launch& whole, LaunchList pieces, LaunchList& list) {
  std::vector<BufferId> outer = whole.inputs;
  outer.resize(pieces.buffers.size(), kNoBuffer);
  for (size_t i = 0; i < whole.outputs.size(); ++i) {
    outer[pieces.outputs[i].buffer] = whole.outputs[i];
  }
  for (Launch& piece : pieces.launches) {
    for (BufferId& input : piece.inputs) input = outer[input];
    for (BufferId& output : piece.outputs) {
      const LaunchList::Buffer& buffer = pieces.buffers[output];
      if (outer[output] == kNoBuffer) outer[output] = list.AddBuffer(buffer.type, buffer.name);
      output = outer[output];
    }
  }
  return std::move(pieces.launches);
}

std::vector<Launch> SplitToFit(Launch launch, LaunchList& list, const PassContext& context) {
  const KernelSize limit = KernelSize::Limit(context.flags);
  const Repeat repeat = context.flags.Runs("recompute") ? Repeat::kCheapOps : Repeat::kViews;
  Partition partition = Cut(launch.body, limit, context.target, repeat);
  const bool fits = absl::c_all_of(partition.plain_reasons,
                                   [](std::string_view reason) { return reason.empty(); });
  if (!fits) partition = Cut(launch.body, limit, context.target, Repeat::kConstants);
  LaunchList pieces = Outline(std::move(launch.body), partition);
  return Substitute(launch, std::move(pieces), list);
}

}  // namespace

absl::Status Split(LaunchList& list, const PassContext& context) {
  const KernelSize limit = KernelSize::Limit(context.flags);
  std::vector<Launch> launches;
  launches.reserve(list.launches.size());
  for (Launch& launch : list.launches) {
    if (launch.kind != Launch::Kind::kFused || KernelSize::Of(launch.body).Within(limit)) {
      launches.push_back(std::move(launch));
    } else {
      absl::c_move(SplitToFit(std::move(launch), list, context), std::back_inserter(launches));
    }
  }
  list.launches = std::move(launches);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Launch>> Halve(const Launch& launch, LaunchList& list,
                                          const PassContext& context) {
  KernelSize limit = KernelSize::Limit(context.flags);
  limit.ops = (KernelSize::Of(launch.body).ops + 1) / 2;
  LaunchList pieces =
      Outline(launch.body, Cut(launch.body, limit, context.target, Repeat::kConstants));
  ABSL_RETURN_IF_ERROR(InsertCopies(pieces, context));
  OrderLaunches(pieces);
  ABSL_RETURN_IF_ERROR(UpdateInPlace(pieces, context));
  WriteBack(pieces);
  return Substitute(launch, std::move(pieces), list);
}

}  // namespace kiln
