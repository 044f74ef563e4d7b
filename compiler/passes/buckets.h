#ifndef KILN_COMPILER_PASSES_BUCKETS_H_
#define KILN_COMPILER_PASSES_BUCKETS_H_

#include <numeric>
#include <vector>

#include "absl/types/span.h"

namespace kiln {

// The numbers 0 to count - 1, grouped by a small key in linear time. Each group is ascending.
class Buckets {
 public:
  // `key_of(i)` is below `key_count`, or negative to leave i out.
  template <typename KeyOf>
  Buckets(int count, int key_count, KeyOf key_of) : starts_(key_count + 1) {
    std::vector<int> keys(count);
    for (int i = 0; i < count; ++i) {
      keys[i] = key_of(i);
      if (keys[i] >= 0) ++starts_[keys[i]];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    items_.resize(starts_.back());
    for (int i = count - 1; i >= 0; --i) {
      if (keys[i] >= 0) items_[--starts_[keys[i]]] = i;
    }
  }

  absl::Span<const int> operator[](int key) const {
    return absl::MakeConstSpan(items_).subspan(starts_[key], starts_[key + 1] - starts_[key]);
  }
  // Ordered by key.
  const std::vector<int>& all() const { return items_; }

 private:
  std::vector<int> starts_;
  std::vector<int> items_;
};

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_BUCKETS_H_
