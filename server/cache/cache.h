#ifndef KILN_SERVER_CACHE_CACHE_H_
#define KILN_SERVER_CACHE_CACHE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "server/cache/key.h"
#include "server/cache/tier.h"

namespace kiln {

class DiskTier;
class MemoryTier;

// The tiers on this machine: memory, then disk. Whatever enters memory has been verified, and
// losing a tier costs only time. No call waits for a write. Thread-safe.
class Cache {
 public:
  struct Options {
    // Several servers may share it.
    std::string dir;
    int64_t disk_bytes = int64_t{10} << 30;
    int64_t memory_bytes = 64 << 20;
  };

  explicit Cache(const Options& options);
  // Writes what is still waiting.
  ~Cache();

  // Null where there is no record.
  std::vector<RecordPtr> Get(absl::Span<const Key> keys);
  RecordPtr Get(const Key& key) { return Get({&key, 1})[0]; }
  RecordPtr GetFromMemory(const Key& key);

  // Aliases and failures stay in memory.
  void Put(const Key& key, RecordPtr record);

  // For looking at the cache, so neither counts as a use. The records in memory, of all kinds, the
  // most recently used first.
  std::vector<KeyedRecord> Recent(size_t limit);
  // From memory or disk, or null.
  RecordPtr Peek(const Key& key);

  std::vector<TierStats> stats();

 private:
  std::vector<RecordPtr> SearchMemory(absl::Span<const Key> keys);

  std::unique_ptr<MemoryTier> memory_;
  std::unique_ptr<DiskTier> disk_;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_CACHE_H_
