#ifndef KILN_SERVER_CACHE_OUTBOX_H_
#define KILN_SERVER_CACHE_OUTBOX_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "process/file_descriptor.h"
#include "server/cache/claim.h"
#include "server/cache/key.h"
#include "server/cache/tier.h"
#include "server/task.h"

namespace kiln {

// What a replica has for the shared store's next round trip. Only what somebody waits for starts a
// round trip; the rest rides along. No call blocks. Thread-safe.
class Outbox : public std::enable_shared_from_this<Outbox> {
 public:
  struct Lookup {
    std::vector<Key> keys;
    Task<std::vector<RecordPtr>> records;
  };

  // In the order in which it must reach the store.
  struct Mail {
    std::vector<KeyedRecord> writes;
    std::vector<Key> ended_leases;
    std::vector<Key> renewed_leases;
    std::vector<KeyedRecord> used;
    std::vector<std::shared_ptr<ClaimBatch>> batches;
    std::vector<Lookup> lookups;
  };

  explicit Outbox(int workers);

  // False if the outbox is closed, and so nobody would answer.
  bool Post(Lookup lookup);
  bool Post(std::shared_ptr<ClaimBatch> batch);
  // Writes are kept even while it is closed. False if the record is dropped for want of room.
  bool PostWrite(KeyedRecord entry);
  void PostUse(KeyedRecord entry, bool urgent);
  void PostEndOfLease(const Key& key);
  // The lease is renewed whenever the outbox is open, until it is dropped.
  std::shared_ptr<Lease> NewLease(const Key& key, std::shared_ptr<ClaimBatch> batch);

  void Open();
  // Gives what waits for an answer.
  Mail Close();
  // Gives nothing unless something is urgent, or the caller is going to the store `anyway`.
  Mail Take(bool anyway, bool renew);

  // It becomes readable once there is something urgent, or after Wake, until the next Take.
  int fd() const { return signal_.get(); }
  void Wake();
  int64_t leases() const;

 private:
  friend class Lease;

  void Signal() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Release(const Key& key, ClaimBatch& batch);

  const int workers_;
  const FileDescriptor signal_;

  mutable absl::Mutex mutex_;
  bool open_ ABSL_GUARDED_BY(mutex_) = false;
  bool urgent_ ABSL_GUARDED_BY(mutex_) = false;
  Mail mail_ ABSL_GUARDED_BY(mutex_);
  int64_t write_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // A cancelled job may overlap with its successor, so a key can have two.
  absl::flat_hash_map<Key, int> leases_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_OUTBOX_H_
