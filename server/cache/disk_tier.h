#ifndef KILN_SERVER_CACHE_DISK_TIER_H_
#define KILN_SERVER_CACHE_DISK_TIER_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "server/cache/database.h"
#include "server/cache/key.h"
#include "server/cache/tier.h"

namespace kiln {

// Records in a local file. Reads are verified, and writes happen in the background. Nothing here
// fails: trouble is logged and counted, and shows as a miss. Thread-safe.
class DiskTier {
 public:
  // A guest takes the capacity of the folder's last other server instead, if that is larger.
  DiskTier(std::string cache_dir, int64_t capacity_bytes, bool is_guest);
  // Writes what is still waiting.
  ~DiskTier();

  // Null if absent.
  RecordPtr Get(const Key& key);
  // The same, but not counted as a hit.
  RecordPtr Peek(const Key& key);
  // Get finds the record at once.
  void Put(const Key& key, RecordPtr record, int64_t bytes);
  // Puts off the record's eviction, and stores it again if it has been lost.
  void MarkUsed(const Key& key, RecordPtr record, int64_t bytes);
  // Blocks until what has been put is written, or has failed to be.
  void Flush();

  const std::string& cache_dir() const { return cache_dir_; }
  int64_t capacity_bytes() const { return capacity_bytes_; }
  // Recency is coarse: a record need be marked only once in each period.
  int64_t period() const { return period_.load(std::memory_order_relaxed); }
  TierStats stats();

 private:
  using Updates = absl::flat_hash_map<Key, Database::Update>;

  void WriteUntilStopped();
  void WriteBatch(Database& database);
  // Logs and counts a failure.
  bool Check(const absl::Status& status);

  const std::string cache_dir_;
  // Only the constructor changes it.
  int64_t capacity_bytes_;
  std::atomic<int64_t> period_, hits_, evictions_, damaged_, failures_;

  absl::Mutex reader_mutex_;
  Database reader_ ABSL_GUARDED_BY(reader_mutex_);

  absl::Mutex mutex_;
  Updates waiting_ ABSL_GUARDED_BY(mutex_);
  Updates writing_ ABSL_GUARDED_BY(mutex_);
  int64_t waiting_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // Of the new records in this period.
  int64_t period_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t batches_begun_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t batches_ended_ ABSL_GUARDED_BY(mutex_) = 0;
  bool write_soon_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread writer_;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_DISK_TIER_H_
