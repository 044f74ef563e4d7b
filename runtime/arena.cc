#include "runtime/arena.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <queue>
#include <tuple>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"

namespace kiln {

absl::StatusOr<int64_t> Arena::Allocate(int64_t bytes) {
  if (bytes == 0) return 0;
  if (bytes > kMaxBufferBytes || size_ > kMaxBufferBytes) {
    return absl::ResourceExhaustedError("the buffers need more than the limit of 2^56 bytes");
  }
  bytes = AlignUp(bytes);
  if (const auto fit = gaps_by_size_.lower_bound({bytes, 0}); fit != gaps_by_size_.end()) {
    const int64_t offset = fit->second;
    if (const int64_t spare = RemoveGap(offset) - bytes; spare > 0) AddGap(offset + bytes, spare);
    return offset;
  }
  if (!gaps_by_offset_.empty()) {
    const auto [offset, gap] = *gaps_by_offset_.rbegin();
    if (offset + gap == size_) size_ -= RemoveGap(offset);
  }
  return std::exchange(size_, size_ + bytes);
}

void Arena::Free(int64_t offset, int64_t bytes) {
  if (bytes == 0) return;
  int64_t end = offset + AlignUp(bytes);
  if (gaps_by_offset_.contains(end)) end += RemoveGap(end);
  if (const auto next = gaps_by_offset_.lower_bound(offset); next != gaps_by_offset_.begin()) {
    const auto [previous, gap] = *std::prev(next);
    if (previous + gap == offset) offset -= RemoveGap(previous);
  }
  AddGap(offset, end - offset);
}

void Arena::AddGap(int64_t offset, int64_t bytes) {
  gaps_by_offset_.emplace(offset, bytes);
  gaps_by_size_.emplace(bytes, offset);
}

int64_t Arena::RemoveGap(int64_t offset) {
  const int64_t bytes = gaps_by_offset_.extract(offset).mapped();
  gaps_by_size_.erase({bytes, offset});
  return bytes;
}

absl::StatusOr<Packing> PackByLiveness(std::span<const LiveBuffer> buffers) {
  std::vector<int> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  // Of buffers born together the longest-lived goes first, which leaves the fewest gaps.
  std::ranges::sort(order, {}, [&](int i) {
    return std::tuple(buffers[i].first_use, -int64_t{buffers[i].last_use}, i);
  });

  Packing packing{.offsets = std::vector<int64_t>(buffers.size())};
  Arena arena;
  using Death = std::pair<int, int>;  // The last use, and the buffer.
  std::priority_queue<Death, std::vector<Death>, std::greater<>> alive;
  for (const int born : order) {
    for (; !alive.empty() && alive.top().first < buffers[born].first_use; alive.pop()) {
      arena.Free(packing.offsets[alive.top().second], buffers[alive.top().second].bytes);
    }
    ABSL_ASSIGN_OR_RETURN(packing.offsets[born], arena.Allocate(buffers[born].bytes));
    alive.emplace(buffers[born].last_use, born);
  }
  packing.bytes = arena.size();
  return packing;
}

}  // namespace kiln
