#ifndef KILN_SERVER_CACHE_SHARED_TIER_H_
#define KILN_SERVER_CACHE_SHARED_TIER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "server/cache/claim.h"
#include "server/cache/key.h"
#include "server/cache/outbox.h"
#include "server/cache/serial_thread.h"
#include "server/cache/shared_layout.h"
#include "server/cache/signing_key.h"
#include "server/cache/tier.h"
#include "server/cache/valkey/connection.h"
#include "server/task.h"

namespace kiln {

// Signed records in a store that replicas share, and leases on those that are being made. Nothing
// here fails or blocks: while the store is down or slow, every lookup misses and every claim gets
// its turn, at once. Thread-safe.
class SharedTier {
 public:
  struct Options {
    valkey::Connection::Options store;
    // An entry expires when it has not been used for this long.
    absl::Duration time_to_live = absl::Hours(7 * 24);
    // How many records this replica can make at a time.
    int workers = 1;
  };

  // Waits a little for the store, so that the first requests do not work alone.
  SharedTier(const Options& options, SigningKey signer);
  ~SharedTier() { Stop(); }

  // Null where there is no record.
  Task<std::vector<RecordPtr>> Get(std::vector<Key> keys);
  // Starts to settle the batch's claims.
  void Submit(std::shared_ptr<ClaimBatch> batch);

  // The record goes out with the next round trip, or when the store is back.
  void Put(const Key& key, RecordPtr record);
  // Ends once all that was put has been sent, if it can be.
  Task<std::vector<RecordPtr>> Flush() { return Get({}); }
  // Puts off the record's expiry, and stores it again if it has been lost.
  void MarkUsed(const Key& key, RecordPtr record);
  // Rises whenever the store may have lost everything.
  int64_t epoch() const { return epoch_.load(std::memory_order_relaxed); }

  // Sends what is left, and works alone from then on. No task runs on its threads afterwards.
  void Stop();

  TierStats stats() const;
  const Options& options() const { return options_; }
  const SharedLayout& layout() const { return layout_; }

 private:
  // All of these run on `thread_`.
  void ConnectUntilStopped();
  absl::Status Connect();
  absl::Status Serve();
  absl::Status RoundTrip(bool heartbeat);
  absl::Status Run(valkey::Pipeline& pipeline);
  void AddChanges(const Outbox::Mail& mail, valkey::Pipeline& pipeline);
  void AddSurvey(valkey::Pipeline& pipeline);
  void Subscribe();
  void ReadNews();
  void Answer(std::vector<Outbox::Lookup> lookups,
              const absl::flat_hash_map<Key, RecordPtr>& found);
  void Settle(bool all);
  void WorkAlone();

  // Hands out the records and leases of the claims that are settled, or of `all`. Null if there are
  // none.
  SerialThread::Work Deliveries(const std::shared_ptr<ClaimBatch>& batch, bool all);

  const Options options_;
  const SharedLayout layout_;
  const std::shared_ptr<Outbox> outbox_;
  std::atomic<int64_t> epoch_, connected_, hits_, rejected_, failures_, round_trips_, waiting_,
      other_signers_, store_entries_, store_bytes_, store_capacity_;
  absl::Notification first_attempt_, stopping_;

  // Only `thread_` uses these.
  std::unique_ptr<valkey::Connection> connection_;
  // Apart, since the store cuts off a subscriber that has a large reply waiting. It may be null.
  std::unique_ptr<valkey::Connection> news_;
  std::vector<std::shared_ptr<ClaimBatch>> batches_;
  absl::Time last_survey_;
  int slow_in_a_row_ = 0;
  bool signers_damaged_ = false;

  // The tasks that waited go on here, so that nothing they do delays the renewal of a lease.
  SerialThread deliveries_;
  std::thread thread_;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SHARED_TIER_H_
