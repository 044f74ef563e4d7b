#ifndef KILN_CLIENT_REPLICAS_H_
#define KILN_CLIENT_REPLICAS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "client/channels.h"

namespace kiln {

// Chooses among a client's servers. It keeps to one at a time, so that a cluster has one connection
// for each rank, and the ranks' random choices balance it. It moves on from one that fails, and now
// and then from one that works, so that new replicas get work. Thread-safe.
class Replicas {
 public:
  struct Route {
    std::shared_ptr<grpc::Channel> channel;
    std::string address;
  };

  // Both must outlive this.
  Replicas(const Connection::Options* options, const std::vector<HostPort>* addresses);

  absl::StatusOr<Route> Pick(bool may_move);

  // What came of a route. News of one that has since been left is ignored.
  void Answered(const Route& route, bool caused_compile);
  void Failed(const Route& route, bool still_connecting);
  void MoveOn(const Route& route);
  // After a refusal of the route's credentials: whether the next will have others.
  bool RenewCredentials(const Route& route);

  // The servers count as down from SetDown until one has been seen to accept a connection. With
  // `look_again`, one is tried now and then. That never waits.
  void SetDown();
  bool AreDown(bool look_again);

 private:
  struct Replica {
    HostPort address;
    // Null unless this is the current replica, or it was slow to connect and none has answered.
    std::shared_ptr<grpc::Channel> channel;
    // Until then it is tried only if the one before it fails.
    absl::Time shunned_until = absl::InfinitePast();
  };

  absl::Status DialCurrent() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsCurrent(const Route& route) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Rebalance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetCurrent(size_t index) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Mutex mutex_;
  Dialer dialer_ ABSL_GUARDED_BY(mutex_);
  // In a random order.
  std::vector<Replica> replicas_ ABSL_GUARDED_BY(mutex_);
  size_t current_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time current_since_ ABSL_GUARDED_BY(mutex_) = absl::Now();
  int compiles_caused_ ABSL_GUARDED_BY(mutex_) = 0;
  bool down_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace kiln

#endif  // KILN_CLIENT_REPLICAS_H_
