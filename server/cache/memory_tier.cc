#include "server/cache/memory_tier.h"

#include <utility>

namespace kiln {

std::vector<MemoryTier::Found> MemoryTier::Get(absl::Span<const Key> keys, int64_t period) {
  std::vector<Found> found(keys.size());
  absl::MutexLock lock(mutex_);
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto position = positions_.find(keys[i]);
    if (position == positions_.end()) continue;
    const Position entry = position->second;
    entries_.splice(entries_.begin(), entries_, entry);
    found[i] = {entry->record, std::exchange(entry->period, period) != period};
    ++stats_.hits;
  }
  return found;
}

void MemoryTier::Put(const Key& key, RecordPtr record, int64_t bytes, int64_t period) {
  absl::MutexLock lock(mutex_);
  if (bytes > stats_.capacity_bytes) return;
  if (const auto old = positions_.find(key); old != positions_.end()) Erase(old->second);
  for (; stats_.bytes + bytes > stats_.capacity_bytes; ++stats_.evictions) {
    Erase(std::prev(entries_.end()));
  }
  entries_.push_front({key, std::move(record), bytes, period});
  positions_[key] = entries_.begin();
  ++stats_.entries;
  stats_.bytes += bytes;
}

void MemoryTier::Remove(const Key& key) {
  absl::MutexLock lock(mutex_);
  if (const auto found = positions_.find(key); found != positions_.end()) Erase(found->second);
}

std::vector<KeyedRecord> MemoryTier::Recent(size_t limit) const {
  std::vector<KeyedRecord> recent;
  absl::MutexLock lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end() && recent.size() < limit; ++entry) {
    recent.push_back({entry->key, entry->record});
  }
  return recent;
}

RecordPtr MemoryTier::Peek(const Key& key) const {
  absl::MutexLock lock(mutex_);
  const auto found = positions_.find(key);
  return found == positions_.end() ? nullptr : found->second->record;
}

TierStats MemoryTier::stats() const {
  absl::MutexLock lock(mutex_);
  return stats_;
}

void MemoryTier::Erase(Position entry) {
  --stats_.entries;
  stats_.bytes -= entry->bytes;
  positions_.erase(entry->key);
  entries_.erase(entry);
}

}  // namespace kiln
