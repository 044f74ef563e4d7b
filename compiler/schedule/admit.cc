#include "compiler/schedule/admit.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/tile.h"

namespace kiln::schedule {
namespace {

// With fewer rows than this, long rows are shared among cores, at the price of a second step.
constexpr int64_t kEnoughRows = 16;
// Columns are best summed into a row of running totals if that row is long enough to hide the
// latency of memory, yet stays in the cache.
constexpr int64_t kMinRunningTotals = 128;
constexpr int64_t kMaxRunningTotals = 1 << 16;

const Shape& Domain(const RootedGraph& graph, NodeId root) {
  const Node& node = graph.nodes[root];
  return IsReduction(node.op) ? graph.nodes[node.operands[0]].shape() : node.shape();
}

// Which of the draft's axes a reduction folds. It may split axes to tell.
std::optional<std::vector<bool>> FoldedAxes(const RootedGraph& graph, NodeId root, Draft& draft) {
  const Shape& domain = Domain(graph, root);
  Shape kept = domain;
  for (int64_t axis : graph.nodes[root].attributes.Ints("axis")) kept[axis] = 1;
  while (true) {
    const std::vector<Dim> extents = draft.Extents();
    const Composition result = Compose(DenseIndex(extents), extents, domain, DenseIndex(kept));
    if (result.index) {
      std::vector<bool> folded;
      for (const Dim& stride : result.index->strides) folded.push_back(stride == 0);
      return folded;
    }
    if (!result.split) return std::nullopt;
    draft.Split(*result.split);
  }
}

void SetRowAxes(Draft& draft, const std::vector<bool>& folded, bool in_row) {
  for (int i = 0; i < folded.size(); ++i) draft.axes[i].in_row = folded[i] == in_row;
}

void ChooseRows(Draft& draft, const std::vector<bool>& folded, bool may_split,
                const Machine& machine) {
  SetRowAxes(draft, folded, true);
  if (!may_split || !draft.HasRows()) return;
  const Dim results = ElementCount(draft.Extents(false));
  const Dim length = ElementCount(draft.Extents(true));
  if (folded.back()) {
    const int64_t longest = results == 1 ? 2 * kChunkElements : 4 * kChunkElements;
    const int64_t enough = machine.chip ? machine.chip->cores : kEnoughRows;
    draft.splits_rows = length.is_constant()
                            ? !MayExceed(results, enough - 1) && length.constant() > longest
                            : results == 1;
    return;
  }

  // The folded axes are far apart in memory, which is fine only for a few of them or in the cache.
  const std::vector<Dim> extents = draft.Extents();
  const Dim reach = ElementCount(
      std::span(extents).subspan(std::find(folded.begin(), folded.end(), true) - folded.begin()));
  if (!MayExceed(length, kMinChunkLength) || !MayExceed(reach, 4 * kChunkElements)) return;
  const int64_t totals = Estimate(results);
  if (!machine.chip && std::is_sorted(folded.begin(), folded.end(), std::greater()) &&
      totals >= kMinRunningTotals && totals <= kMaxRunningTotals) {
    return SetRowAxes(draft, folded, false);
  }
  draft.splits_rows = true;
}

// On a chip, a row of running totals has to stay in the buffer beside several other rows.
bool HasRoomForTotals(const Draft& draft, const Machine& machine) {
  constexpr int kBytesPerColumn = 32;
  return !machine.chip || !MayExceed(ElementCount(draft.Extents(true)),
                                     machine.chip->buffer_bytes / kBytesPerColumn);
}

std::optional<Placement> PlaceReduction(const RootedGraph& graph, NodeId root, bool may_split,
                                        const Machine& machine, Draft& draft) {
  const std::optional<std::vector<bool>> folded = FoldedAxes(graph, root, draft);
  if (!folded) return std::nullopt;
  const bool folds_nothing = std::find(folded->begin(), folded->end(), true) == folded->end();
  if (!draft.HasRows()) ChooseRows(draft, *folded, may_split, machine);

  const auto folds_exactly = [&](bool in_row) {
    return std::equal(
        folded->begin(), folded->end(), draft.axes.begin(),
        [&](bool folds, const Axis& axis) { return folds == (axis.in_row == in_row); });
  };
  if (folds_exactly(true)) return Placement::kRowReduction;
  if (!may_split || folds_nothing) return std::nullopt;
  if (std::find(folded->begin(), folded->end(), false) == folded->end()) {
    return Placement::kFullReduction;
  }
  if (folds_exactly(false) && draft.axes.back().in_row && !draft.splits_rows &&
      HasRoomForTotals(draft, machine)) {
    return Placement::kColumnReduction;
  }
  return std::nullopt;
}

}  // namespace

Draft EmptyDraftFor(const RootedGraph& graph, NodeId root) {
  Draft draft;
  for (const Dim& extent : Domain(graph, root)) {
    if (extent != 1) draft.axes.push_back({extent});
  }
  return draft;
}

bool Admit(RootedGraph& graph, NodeId root, bool may_split, const Machine& machine, Draft& draft) {
  const Dim points = ElementCount(Domain(graph, root));
  const bool covers_all_axes = points == ElementCount(draft.Extents());
  if (!IsReduction(graph.nodes[root].op)) {
    const bool covers_rows = !draft.splits_rows && points == ElementCount(draft.Extents(false));
    if (!covers_all_axes && !covers_rows) return false;
    draft.members.push_back({root, covers_all_axes ? Placement::kElement : Placement::kRow});
    return true;
  }

  if (!covers_all_axes || (draft.splits_rows && !may_split)) return false;
  const std::optional<Placement> placement = PlaceReduction(graph, root, may_split, machine, draft);
  if (!placement) return false;
  const bool finishes = *placement == Placement::kRowReduction && !draft.splits_rows;
  draft.members.push_back(
      {root, *placement, finishes ? kNoNode : graph.AddTemporary(graph.nodes[root].dtype())});
  return true;
}

bool ReducesWholeRows(const RootedGraph& graph, NodeId reduction) {
  const Node& node = graph.nodes[reduction];
  const std::vector<int64_t> axes = node.attributes.Ints("axis");
  return node.type.tensor.elements() != 1 &&
         ElementCount(std::span(Domain(graph, reduction)).subspan(axes.back() + 1)) == 1;
}

}  // namespace kiln::schedule
