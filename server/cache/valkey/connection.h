#ifndef KILN_SERVER_CACHE_VALKEY_CONNECTION_H_
#define KILN_SERVER_CACHE_VALKEY_CONNECTION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "server/cache/valkey/address.h"
#include "server/cache/valkey/socket.h"

struct redisReader;

namespace kiln::valkey {

// The store is not trusted to answer with the right kind, so every field is always safe to read.
struct Reply {
  enum class Kind : uint8_t { kNil, kText, kInteger, kList, kError };

  // Nil if there is no such item.
  const Reply& operator[](size_t index) const;

  Kind kind = Kind::kNil;
  std::string text;
  int64_t integer = 0;
  std::vector<Reply> items;
};

// Commands that go to the store together, and cost one round trip.
class Pipeline {
 public:
  using Handler = absl::AnyInvocable<void(const Reply&)>;

  // The handler also gets a refusal. Without one, a refusal goes to `refusal()`.
  void Add(absl::Span<const std::string_view> words, Handler handler = nullptr);
  bool empty() const { return handlers_.empty(); }

  // After the round trip: the first refusal that no handler got, as by a store that is full.
  const absl::Status& refusal() const { return refusal_; }

 private:
  friend class Connection;

  std::string bytes_;
  std::vector<Handler> handlers_;
  absl::Status refusal_;
};

// One blocking connection. After any error it must not be used again. Not thread-safe.
class Connection {
 public:
  struct Options {
    // Whether the files can be used, which Open finds out only if the store is there.
    absl::Status Check() const;

    Address address;
    // Both are read for each connection, so they may be rotated.
    std::string password_file;
    std::string ca_file;
    // For a round trip, beyond the time that its bytes take on a slow network.
    absl::Duration timeout = absl::Seconds(1);
  };

  static absl::StatusOr<std::unique_ptr<Connection>> Open(const Options& options);
  ~Connection();

  // Calls all the handlers, in order, or none. A reply by which the store says that it cannot serve
  // at all, as when it is loading or has become a read-only replica, is an error.
  absl::Status Run(Pipeline& pipeline);
  // Whether the last Run took more than a quarter of the timeout.
  bool was_slow() const { return was_slow_; }

  // What has come unasked, as it does after SUBSCRIBE. It does not wait.
  absl::StatusOr<std::vector<Reply>> TakeMessages();
  int fd() const { return socket_->fd(); }

 private:
  Connection(std::unique_ptr<Socket> socket, absl::Duration timeout);
  absl::Status Greet(const Options& options);
  // These count bytes in `moved_`, and each byte puts the deadline off.
  absl::Status Send(std::string_view bytes, absl::Time deadline);
  absl::StatusOr<Reply> Receive(absl::Time deadline);

  const std::unique_ptr<Socket> socket_;
  const absl::Duration timeout_;
  redisReader* const reader_;
  int64_t moved_ = 0;
  bool was_slow_ = false;
};

}  // namespace kiln::valkey

#endif  // KILN_SERVER_CACHE_VALKEY_CONNECTION_H_
