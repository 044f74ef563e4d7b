#ifndef KILN_SERVER_CACHE_CLAIM_H_
#define KILN_SERVER_CACHE_CLAIM_H_

#include <atomic>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "server/cache/key.h"
#include "server/cache/shared_layout.h"
#include "server/cache/tier.h"
#include "server/cache/valkey/connection.h"
#include "server/task.h"

namespace kiln {

// A lease that is not renewed lapses after this long.
inline constexpr absl::Duration kLeaseTime = absl::Seconds(3);

// While it lives, other replicas wait for its key. Put the record before dropping it.
class Lease;

// How a claim on a missing record ends: with the record, or with the turn to make it.
struct Turn {
  RecordPtr record;
  // Whether the record was still to be made when it was first asked for.
  bool waited = false;
  std::shared_ptr<Lease> lease;
};

// The claims of one request, which go to the store together. They are leased a share at a time, and
// only as the workers run out of them. So replicas that want the same model divide its kernels, and
// the number of round trips depends on the number of shares, which is fixed. Not thread-safe.
class ClaimBatch {
 public:
  struct Claim {
    Key key;
    Task<Turn>::Weak turn;
    // Whether to look for the record in the next round trip.
    bool due = true;
    // Whether, for all we know, nobody has the lease.
    bool free = true;
    // Whether the lease would outlast any that a replica sets.
    bool overlong = false;
    // Whether we have the lease.
    bool won = false;
    bool waited = false;
    bool rejected = false;
    // Null until it is found.
    RecordPtr record;
  };

  // Dropping the task withdraws the claim. Call this only before the batch is submitted.
  Task<Turn> Add(const Key& key);
  void ForgetWithdrawn();
  bool empty() const { return claims_.empty(); }

  // Makes due the claims on these keys, or all that wait for another replica.
  void Remind(const absl::flat_hash_set<Key>& keys);
  void RemindWaiting();

  // Adds what is due, and bids for the next share if there are no more leases left than `workers`.
  // The batch must stay as it is until the pipeline has run. `rejected` counts bad entries.
  void Ask(const SharedLayout& layout, int workers, valkey::Pipeline& pipeline,
           std::atomic<int64_t>* rejected);

  // Removes the claims that have their record or their lease or, without a store, `all`.
  std::vector<Claim> TakeSettled(bool all);
  int64_t CountWaiting() const;

  // The leases that have been handed out and not yet dropped. Any thread may change it.
  std::atomic<int> leases = 0;

 private:
  std::vector<Claim> claims_;
  // Zero until the first round trip.
  size_t share_ = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_CLAIM_H_
