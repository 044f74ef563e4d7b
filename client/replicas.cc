#include "client/replicas.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "grpcpp/channel.h"

namespace kiln {
namespace {

// A client moves on after this long, or after it has had this many graphs compiled. Hits cost a
// replica next to nothing, so the ranks that only fetch keep their connections.
constexpr absl::Duration kMaxStay = absl::Minutes(1);
constexpr int kMaxCompilesInARow = 8;
constexpr absl::Duration kShunTime = absl::Seconds(30);
constexpr absl::Duration kProbeInterval = absl::Seconds(1);

}  // namespace

Replicas::Replicas(const Connection::Options* options, const std::vector<HostPort>* addresses)
    : dialer_(options) {
  for (const HostPort& address : *addresses) replicas_.push_back({address});
  if (replicas_.size() > 1) std::ranges::shuffle(replicas_, absl::BitGen());
}

absl::StatusOr<Replicas::Route> Replicas::Pick(bool may_move) {
  absl::MutexLock lock(mutex_);
  if (may_move &&
      (compiles_caused_ >= kMaxCompilesInARow || absl::Now() > current_since_ + kMaxStay)) {
    Rebalance();
  }
  ABSL_RETURN_IF_ERROR(DialCurrent());
  return Route{replicas_[current_].channel, replicas_[current_].address.ToString()};
}

void Replicas::Answered(const Route& route, bool caused_compile) {
  absl::MutexLock lock(mutex_);
  if (!IsCurrent(route)) return;
  compiles_caused_ += caused_compile;
  for (Replica& replica : replicas_) {
    if (replica.channel != route.channel) replica.channel = nullptr;
  }
}

void Replicas::Failed(const Route& route, bool still_connecting) {
  absl::MutexLock lock(mutex_);
  if (!IsCurrent(route)) return;
  Replica& replica = replicas_[current_];
  // A new channel looks the name up again, and has no back-off of its own to sit out.
  if (!still_connecting || replicas_.size() == 1) replica.channel = nullptr;
  replica.shunned_until = absl::Now() + kShunTime;
  SetCurrent(current_ + 1);
}

void Replicas::MoveOn(const Route& route) {
  absl::MutexLock lock(mutex_);
  if (IsCurrent(route)) Rebalance();
}

bool Replicas::RenewCredentials(const Route& route) {
  absl::MutexLock lock(mutex_);
  if (!IsCurrent(route)) return true;
  if (!dialer_.LoadCredentials().value_or(false)) return false;
  for (Replica& replica : replicas_) replica.channel = nullptr;
  return true;
}

void Replicas::SetDown() {
  absl::MutexLock lock(mutex_);
  down_ = true;
  for (Replica& replica : replicas_) replica.channel = nullptr;
}

bool Replicas::AreDown(bool look_again) {
  absl::MutexLock lock(mutex_);
  if (!down_ || !look_again) return down_;
  std::shared_ptr<grpc::Channel>& probe = replicas_[current_].channel;
  if (probe && probe->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY) {
    down_ = false;
    SetCurrent(current_);
  } else if (absl::Now() > current_since_ + kProbeInterval) {
    probe = nullptr;
    SetCurrent(current_ + 1);
    if (DialCurrent().ok()) replicas_[current_].channel->GetState(/*try_to_connect=*/true);
  }
  return down_;
}

absl::Status Replicas::DialCurrent() {
  Replica& replica = replicas_[current_];
  if (replica.channel) return absl::OkStatus();
  // The files may have been renewed, or be half-way through that.
  const absl::Status loaded = dialer_.LoadCredentials().status();
  if (!dialer_.has_credentials()) return loaded;
  replica.channel = dialer_.Dial(replica.address);
  return absl::OkStatus();
}

bool Replicas::IsCurrent(const Route& route) const {
  return replicas_[current_].channel == route.channel;
}

// Calls under way keep the channel that is left.
void Replicas::Rebalance() {
  size_t next = current_;
  do {
    next = (next + 1) % replicas_.size();
  } while (next != current_ && absl::Now() < replicas_[next].shunned_until);
  // Behind one address there may be a load balancer, unless it is this machine's.
  Replica& replica = replicas_[current_];
  if (next != current_ || !replica.address.IsLoopback()) replica.channel = nullptr;
  SetCurrent(next);
}

void Replicas::SetCurrent(size_t index) {
  current_ = index % replicas_.size();
  current_since_ = absl::Now();
  compiles_caused_ = 0;
}

}  // namespace kiln
