#include "client/connection.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/attempt.h"
#include "client/channels.h"
#include "client/replicas.h"
#include "client/settings.h"

namespace kiln {
namespace {

// How long a replica has to greet us before the next is tried. Its handshake goes on meanwhile.
constexpr absl::Duration kGreetingTime = absl::Seconds(1);
// How many servers may die under one call, in case it is the call that kills them.
constexpr int kMaxLostServers = 4;

// The pauses between rounds of attempts. They are random, so that ranks do not return together.
class Backoff {
 public:
  // Pauses, but not past `limit`. Fails if the call is cancelled or out of time.
  absl::Status Wait(const Connection::CallOptions& call, absl::Time limit) {
    absl::InsecureBitGen random;
    const absl::Time end =
        std::min({absl::Now() + pause_ * absl::Uniform(random, 0.5, 1.0), limit, call.deadline});
    pause_ = std::min(pause_ * 2, absl::Seconds(1));
    do {
      absl::SleepFor(std::min(end - absl::Now(), kCancelCheckInterval));
      if (call.cancelled && call.cancelled()) return CallCancelled();
    } while (absl::Now() < end);
    return end < call.deadline ? absl::OkStatus() : absl::DeadlineExceededError("out of time");
  }

 private:
  absl::Duration pause_ = absl::Milliseconds(25);
};

}  // namespace

struct Connection::Routes {
  explicit Routes(const Connection& owner)
      : replicas(&owner.options_, &owner.addresses_), embedded(&owner.options_) {}

  const pid_t process = getpid();
  Replicas replicas;
  EmbeddedServer embedded;
  std::atomic<bool> has_warned;
};

Connection::Connection(Options options, std::vector<HostPort> addresses)
    : options_(std::move(options)), addresses_(std::move(addresses)), routes_(new Routes(*this)) {}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(Options options) {
  ABSL_RETURN_IF_ERROR(CompleteSettings(options));
  ABSL_ASSIGN_OR_RETURN(std::vector<HostPort> addresses, ServerAddresses(options));
  std::unique_ptr<Connection> connection(new Connection(std::move(options), std::move(addresses)));
  ABSL_RETURN_IF_ERROR(connection->channel().status());
  return connection;
}

Connection::~Connection() {
  if (const Routes* routes = routes_; routes->process == getpid()) delete routes;
}

Connection::Routes& Connection::routes() {
  Routes* known = routes_;
  if (known->process == getpid()) return *known;
  auto fresh = std::make_unique<Routes>(*this);
  return routes_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Connection::channel() {
  if (is_embedded()) return routes().embedded.channel();
  ABSL_ASSIGN_OR_RETURN(const Replicas::Route route, routes().replicas.Pick(/*may_move=*/false));
  return route.channel;
}

absl::Status Connection::Explain(const grpc::Status& status) const {
  return ExplainStatus(status, options_.address);
}

absl::Status Connection::Retry(const CallOptions& options,
                               absl::FunctionRef<absl::Status(Attempt&)> exchange) {
  if (is_embedded()) return RetryEmbedded(options, exchange);
  if (!options.may_fall_back || options_.fallback != kFallBackLocally) {
    return RetryRemote(options, options_.connect_timeout, exchange);
  }
  Replicas& replicas = routes().replicas;
  if (!replicas.AreDown(/*look_again=*/options.may_move)) {
    // Half of the caller's time is kept for the fallback.
    const absl::Status status = RetryRemote(
        options, std::min(options_.connect_timeout, (options.deadline - absl::Now()) / 2),
        exchange);
    if (!absl::IsUnavailable(status)) return status;
    replicas.SetDown();
    if (!routes().has_warned.exchange(true)) {
      const std::string warning = absl::StrCat(
          status.message(), "; using an embedded server on this machine until one answers");
      if (options_.warn) options_.warn(warning);
      if (!options_.warn) absl::FPrintF(stderr, "kiln: warning: %s\n", warning);
    }
  }
  return RetryEmbedded(options, exchange);
}

absl::Status Connection::RetryRemote(const CallOptions& options, absl::Duration patience,
                                     absl::FunctionRef<absl::Status(Attempt&)> exchange) {
  Replicas& replicas = routes().replicas;
  const int count = addresses_.size();
  absl::Time give_up = absl::Now() + patience;
  Backoff backoff;
  absl::Status setback;
  for (int tries = 1, lost = 0;; ++tries) {
    ABSL_ASSIGN_OR_RETURN(const Replicas::Route route,
                          replicas.Pick(options.may_move && tries == 1));
    Attempt attempt = {route.channel, route.address, options};
    attempt.connect_by = count == 1 ? give_up : absl::Now() + std::min(kGreetingTime, patience);
    absl::Status status = attempt.WithRequestId(exchange(attempt));

    if (attempt.GotNoAnswer(status)) {
      replicas.Failed(route, /*still_connecting=*/attempt.too_slow_to_connect);
      if (attempt.was_connected && ++lost < kMaxLostServers) give_up = absl::Now() + patience;
      if (count > 1) {
        status = absl::UnavailableError(
            absl::StrCat(status.message(), "; tried all of ", options_.address));
      }
      if (absl::Now() >= give_up && tries >= count) return status;
    } else if (attempt.queue_full || (attempt.another_may_do && tries < count)) {
      // A server that pushes back is making progress, so only the caller's deadline ends this.
      replicas.MoveOn(route);
      give_up = absl::Now() + patience;
    } else if (absl::IsUnauthenticated(status) && replicas.RenewCredentials(route)) {
      continue;
    } else if (absl::IsDeadlineExceeded(status) && !setback.ok() && !attempt.was_connected) {
      break;
    } else {
      replicas.Answered(route, attempt.caused_compile);
      return status;
    }

    setback = std::move(status);
    if (tries % count != 0) continue;
    const absl::Status waited = backoff.Wait(options, give_up);
    if (absl::IsCancelled(waited)) return waited;
    if (!waited.ok()) break;
    if (absl::Now() >= give_up && attempt.GotNoAnswer(setback)) return setback;
  }
  return absl::DeadlineExceededError(
      absl::StrCat("no server answered in time: ", setback.message()));
}

absl::Status Connection::RetryEmbedded(const CallOptions& options,
                                       absl::FunctionRef<absl::Status(Attempt&)> exchange) {
  Backoff backoff;
  for (int lost = 0;;) {
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<grpc::Channel> channel, routes().embedded.channel());
    Attempt attempt = {std::move(channel), /*address=*/"", options};
    const absl::Status status = exchange(attempt);
    const bool died = attempt.GotNoAnswer(status) && ++lost < kMaxLostServers;
    if (!died && !attempt.queue_full) return status;
    const absl::Status waited = backoff.Wait(options, absl::InfiniteFuture());
    if (!waited.ok()) return absl::IsCancelled(waited) ? waited : status;
  }
}

}  // namespace kiln
