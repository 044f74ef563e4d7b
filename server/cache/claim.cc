// A maker stores its record and then ends its lease; a claimant takes the lease and then looks for
// the record. So whoever has the lease and finds no record is the only one to make it.

#include "server/cache/claim.h"

#include <algorithm>
#include <utility>

namespace kiln {
namespace {

using valkey::Reply;

constexpr size_t kShares = 6;
constexpr size_t kMinShare = 8;
// PTTL's answers for a name that is absent, and for one that never expires.
constexpr int64_t kAbsent = -2, kImmortal = -1;

void Bid(const std::string& lease, ClaimBatch::Claim& claim, valkey::Pipeline& pipeline) {
  pipeline.Add({"SET", lease, "1", "NX", "PX", InMilliseconds(kLeaseTime)},
               [&claim](const Reply& reply) {
                 // A store that is too full for a lease must not hold up the work.
                 claim.won = reply.kind != Reply::Kind::kNil;
                 claim.free = false;
               });
}

void Inspect(const std::string& lease, ClaimBatch::Claim& claim, valkey::Pipeline& pipeline) {
  if (claim.overlong) pipeline.Add({"PEXPIRE", lease, InMilliseconds(kLeaseTime)});
  pipeline.Add({"PTTL", lease}, [&claim](const Reply& left) {
    claim.free = left.integer == kAbsent || left.kind == Reply::Kind::kError;
    claim.overlong = left.integer == kImmortal || absl::Milliseconds(left.integer) > kLeaseTime;
  });
}

}  // namespace

Task<Turn> ClaimBatch::Add(const Key& key) {
  Task<Turn> turn = Task<Turn>::Unresolved();
  claims_.push_back({key, Task<Turn>::Weak(turn)});
  return turn;
}

void ClaimBatch::ForgetWithdrawn() {
  std::erase_if(claims_, [](const Claim& claim) { return claim.turn.expired(); });
}

void ClaimBatch::Remind(const absl::flat_hash_set<Key>& keys) {
  for (Claim& claim : claims_) claim.due |= keys.contains(claim.key);
}

void ClaimBatch::RemindWaiting() {
  for (Claim& claim : claims_) claim.due |= !claim.free;
}

void ClaimBatch::Ask(const SharedLayout& layout, int workers, valkey::Pipeline& pipeline,
                     std::atomic<int64_t>* rejected) {
  ForgetWithdrawn();
  const bool first = share_ == 0;
  if (first) share_ = std::max({claims_.size() / kShares + 1, kMinShare, size_t{2} * workers});
  // A large batch is looked up before any bid, which the store's having it all would waste.
  size_t bids = leases > workers || (first && claims_.size() > share_) ? 0 : share_;

  std::vector<Key> keys;
  std::vector<Claim*> asked;
  for (Claim& claim : claims_) {
    if (claim.free && bids > 0) {
      --bids;
      Bid(layout.Lease(claim.key), claim, pipeline);
    } else if (!claim.due) {
      continue;
    } else if (!first) {
      Inspect(layout.Lease(claim.key), claim, pipeline);
    }
    claim.due = false;
    keys.push_back(claim.key);
    asked.push_back(&claim);
  }
  layout.Fetch(pipeline, keys,
               [rejected, asked = std::move(asked)](size_t i, const SharedLayout::Fetched& entry) {
                 Claim& claim = *asked[i];
                 claim.record = entry.record;
                 claim.waited |= entry.record == nullptr;
                 if (entry.rejected && !std::exchange(claim.rejected, true)) ++*rejected;
               });
}

std::vector<ClaimBatch::Claim> ClaimBatch::TakeSettled(bool all) {
  std::vector<Claim> settled;
  std::erase_if(claims_, [&](const Claim& claim) {
    if (!all && !claim.won && claim.record == nullptr) return false;
    settled.push_back(claim);
    return true;
  });
  return settled;
}

int64_t ClaimBatch::CountWaiting() const {
  return std::ranges::count(claims_, false, &Claim::free);
}

}  // namespace kiln
