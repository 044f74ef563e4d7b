#ifndef KILN_SERVER_CACHE_MEMORY_TIER_H_
#define KILN_SERVER_CACHE_MEMORY_TIER_H_

#include <cstdint>
#include <list>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "server/cache/key.h"
#include "server/cache/tier.h"

namespace kiln {

// Verified records, of which the least recently used go first. Thread-safe.
class MemoryTier {
 public:
  struct Found {
    // Null if absent.
    RecordPtr record;
    // Whether this is the record's first use in that period, which lower tiers should hear of.
    bool first_use = false;
  };

  explicit MemoryTier(int64_t capacity_bytes)
      : stats_{.name = "memory", .capacity_bytes = capacity_bytes} {}

  std::vector<Found> Get(absl::Span<const Key> keys, int64_t period);
  // Ignores a record that is larger than the whole tier.
  void Put(const Key& key, RecordPtr record, int64_t bytes, int64_t period);
  void Remove(const Key& key);

  // Neither counts as a use. The most recently used come first.
  std::vector<KeyedRecord> Recent(size_t limit) const;
  RecordPtr Peek(const Key& key) const;
  TierStats stats() const;

 private:
  struct Entry {
    Key key;
    RecordPtr record;
    int64_t bytes;
    int64_t period;
  };
  using Position = std::list<Entry>::iterator;

  void Erase(Position entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  // The most recently used first.
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<Key, Position> positions_ ABSL_GUARDED_BY(mutex_);
  TierStats stats_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_MEMORY_TIER_H_
