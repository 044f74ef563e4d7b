#ifndef KILN_SERVER_CACHE_CACHE_H_
#define KILN_SERVER_CACHE_CACHE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/cache/inventory.h"
#include "server/cache/key.h"
#include "server/cache/shared_tier.h"
#include "server/cache/signing_key.h"
#include "server/cache/tier.h"
#include "server/task.h"

namespace kiln {

class DiskTier;
class MemoryTier;

// The tiers: memory, then disk, then perhaps a shared store. Whatever enters memory has been
// verified, and losing a tier costs only time. No call waits for a write. Thread-safe.
class Cache {
 public:
  struct Options {
    // Several servers may share it.
    std::string dir;
    int64_t disk_bytes = int64_t{10} << 30;
    // For a server whose size nobody chose, which must not shrink the cache of one that has more.
    bool is_guest = false;
    int64_t memory_bytes = 64 << 20;
    std::optional<SharedTier::Options> shared;
    // Without one, the user's own is read or made, when it is needed. An error, too, waits
    // until then.
    std::optional<absl::StatusOr<SigningKey>> signing_key;
  };

  explicit Cache(const Options& options);
  // Writes what is still waiting.
  ~Cache();

  // From this machine's tiers. Null where there is no record.
  std::vector<RecordPtr> Get(absl::Span<const Key> keys);
  RecordPtr Get(const Key& key) { return Get({&key, 1})[0]; }
  RecordPtr GetFromMemory(const Key& key);

  // From any tier. It waits only if the shared one has to be asked.
  Task<std::vector<RecordPtr>> Fetch(std::vector<Key> keys);

  // Aliases and failures stay in memory, and a toolchain's digest on this machine.
  void Put(const Key& key, RecordPtr record);
  // For a record that came from the shared tier.
  void PutLocally(const Key& key, RecordPtr record);

  // Null if there is none.
  SharedTier* shared() { return shared_.get(); }
  // For the cache tools. It blocks until what has been put is stored.
  absl::StatusOr<Inventory> OpenInventory(bool without_shared);
  absl::StatusOr<SigningKey> signing_key() const;

  // For looking at the cache, so neither counts as a use. The records in memory, of all kinds, the
  // most recently used first.
  std::vector<KeyedRecord> Recent(size_t limit);
  // From memory or disk, or null.
  RecordPtr Peek(const Key& key);

  std::vector<TierStats> stats();
  // Nothing unless a shared tier was asked for.
  std::optional<TierStats> shared_stats() const;

 private:
  std::vector<RecordPtr> SearchMemory(absl::Span<const Key> keys);
  // The lower tiers hear of a record's use once in each period.
  int64_t period() const;
  void MarkUsed(const Key& key, const RecordPtr& record, int64_t bytes);

  const Options options_;
  std::unique_ptr<MemoryTier> memory_;
  std::unique_ptr<DiskTier> disk_;
  std::unique_ptr<SharedTier> shared_;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_CACHE_H_
