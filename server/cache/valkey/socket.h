#ifndef KILN_SERVER_CACHE_VALKEY_SOCKET_H_
#define KILN_SERVER_CACHE_VALKEY_SOCKET_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "process/file_descriptor.h"
#include "server/cache/valkey/address.h"

struct addrinfo;
struct ssl_st;

namespace kiln::valkey {

// A TCP connection, with TLS if its address says so. Whatever can be done at once is done even past
// the deadline, which is therefore no fault of the peer's if this process was held up. The process
// must ignore SIGPIPE. Not thread-safe.
class Socket {
 public:
  // The peer's certificate must name the host, and be signed by an authority in `ca_file` or,
  // without that, by one of the system's. Each of the host's addresses is given `timeout`.
  static absl::StatusOr<std::unique_ptr<Socket>> Connect(const Address& address,
                                                         const std::string& ca_file,
                                                         absl::Duration timeout);
  static absl::Status CheckCaFile(const std::string& ca_file);
  ~Socket();

  // Both move at least one byte, and say how many.
  absl::StatusOr<size_t> Write(std::string_view bytes, absl::Time deadline);
  absl::StatusOr<size_t> Read(absl::Span<char> buffer, absl::Time deadline);

  int fd() const { return fd_.get(); }

 private:
  Socket() = default;
  absl::Status Dial(const addrinfo& peer, absl::Time deadline);
  absl::Status ShakeHands(const std::string& host, const std::string& ca_file, absl::Time deadline);
  absl::Status WaitFor(int events, absl::Time deadline) const;
  // These repeat a call of the system's, or of OpenSSL's, until it gets somewhere.
  absl::StatusOr<size_t> Repeat(absl::FunctionRef<ssize_t()> call, int events, absl::Time deadline);
  absl::StatusOr<size_t> RepeatTls(absl::FunctionRef<int()> call, absl::Time deadline);

  FileDescriptor fd_;
  ssl_st* tls_ = nullptr;
};

}  // namespace kiln::valkey

#endif  // KILN_SERVER_CACHE_VALKEY_SOCKET_H_
