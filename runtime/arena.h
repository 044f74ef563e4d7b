// Placement of buffers in one block of memory.

#ifndef KILN_RUNTIME_ARENA_H_
#define KILN_RUNTIME_ARENA_H_

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

inline constexpr int64_t kBufferAlignment = 64;
// More than any machine has, and little enough that a few sizes add up without overflow.
inline constexpr int64_t kMaxBufferBytes = int64_t{1} << 56;

constexpr int64_t AlignUp(int64_t bytes, int64_t alignment = kBufferAlignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

// Hands out aligned offsets, best fit first, each in logarithmic time. It holds no memory itself.
class Arena {
 public:
  absl::StatusOr<int64_t> Allocate(int64_t bytes);
  // Takes back what Allocate(bytes) returned.
  void Free(int64_t offset, int64_t bytes);

  // The size of a block that holds everything ever allocated.
  int64_t size() const { return size_; }

 private:
  void AddGap(int64_t offset, int64_t bytes);
  // Returns the gap's size.
  int64_t RemoveGap(int64_t offset);

  int64_t size_ = 0;
  std::map<int64_t, int64_t> gaps_by_offset_;
  std::set<std::pair<int64_t, int64_t>> gaps_by_size_;
};

struct LiveBuffer {
  int64_t bytes;
  // Both ends are included.
  int first_use;
  int last_use;
};

struct Packing {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

// Places buffers so that two share memory only if they are never alive together.
absl::StatusOr<Packing> PackByLiveness(std::span<const LiveBuffer> buffers);

}  // namespace kiln

#endif  // KILN_RUNTIME_ARENA_H_
