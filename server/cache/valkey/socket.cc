#include "server/cache/valkey/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace kiln::valkey {
namespace {

using TlsContext = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;

constexpr size_t kMaxWriteBytes = 1 << 20;

absl::Status Closed() { return absl::UnavailableError("it closed the connection"); }
absl::Status SystemError(int code) { return absl::UnavailableError(strerror(code)); }

std::string_view TlsReason() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  return ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error))
                                 : absl::NullSafeStringView(ERR_reason_error_string(error));
}

absl::StatusOr<TlsContext> NewTlsContext(const std::string& ca_file) {
  TlsContext context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (context == nullptr) return absl::InternalError(TlsReason());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  if (ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
    // The paths built into a bundled OpenSSL are not the system's.
    SSL_CTX_load_verify_dir(context.get(), "/etc/ssl/certs");
  } else if (SSL_CTX_load_verify_file(context.get(), ca_file.c_str()) != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("--shared-cache-ca-file=", ca_file, ": ", TlsReason()));
  }
  return context;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Socket>> Socket::Connect(const Address& address,
                                                        const std::string& ca_file,
                                                        absl::Duration timeout) {
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* peers = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), absl::StrCat(address.port).c_str(), &hints, &peers)) {
    return absl::UnavailableError(gai_strerror(error));
  }
  absl::Cleanup free_peers = [&] { freeaddrinfo(peers); };
  std::unique_ptr<Socket> socket(new Socket);
  for (const addrinfo* peer = peers;; peer = peer->ai_next) {
    const absl::Status status = socket->Dial(*peer, absl::Now() + timeout);
    if (status.ok()) break;
    if (peer->ai_next == nullptr) return status;
  }
  if (address.tls) {
    ABSL_RETURN_IF_ERROR(socket->ShakeHands(address.host, ca_file, absl::Now() + timeout));
  }
  return socket;
}

absl::Status Socket::CheckCaFile(const std::string& ca_file) {
  return NewTlsContext(ca_file).status();
}

Socket::~Socket() { SSL_free(tls_); }

absl::Status Socket::Dial(const addrinfo& peer, absl::Time deadline) {
  fd_ = FileDescriptor(socket(peer.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd_.valid() || (connect(fd(), peer.ai_addr, peer.ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return SystemError(errno);
  }
  ABSL_RETURN_IF_ERROR(WaitFor(POLLOUT, deadline));
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(fd(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return SystemError(error);

  const auto set = [&](int level, int option, int value) {
    setsockopt(fd(), level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // A connection that only listens would never learn that its peer has vanished.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 15);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  return absl::OkStatus();
}

absl::Status Socket::ShakeHands(const std::string& host, const std::string& ca_file,
                                absl::Time deadline) {
  ABSL_ASSIGN_OR_RETURN(const TlsContext context, NewTlsContext(ca_file));
  tls_ = SSL_new(context.get());
  if (tls_ == nullptr || SSL_set_fd(tls_, fd()) != 1) return absl::InternalError(TlsReason());
  SSL_set_hostflags(tls_, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool is_number = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_), host.c_str()) == 1;
  if (!is_number && (SSL_set1_host(tls_, host.c_str()) != 1 ||
                     SSL_set_tlsext_host_name(tls_, host.c_str()) != 1)) {
    return absl::InternalError(TlsReason());
  }
  const absl::Status status = RepeatTls([&] { return SSL_connect(tls_); }, deadline).status();
  if (const long verdict = SSL_get_verify_result(tls_); verdict != X509_V_OK) {
    return absl::UnavailableError(
        absl::StrCat("its certificate is refused: ", X509_verify_cert_error_string(verdict)));
  }
  return status;
}

absl::StatusOr<size_t> Socket::Write(std::string_view bytes, absl::Time deadline) {
  const size_t size = std::min(bytes.size(), kMaxWriteBytes);
  if (tls_) return RepeatTls([&] { return SSL_write(tls_, bytes.data(), size); }, deadline);
  return Repeat([&] { return write(fd(), bytes.data(), size); }, POLLOUT, deadline);
}

absl::StatusOr<size_t> Socket::Read(absl::Span<char> buffer, absl::Time deadline) {
  if (tls_)
    return RepeatTls([&] { return SSL_read(tls_, buffer.data(), buffer.size()); }, deadline);
  return Repeat([&] { return read(fd(), buffer.data(), buffer.size()); }, POLLIN, deadline);
}

absl::Status Socket::WaitFor(int events, absl::Time deadline) const {
  pollfd wanted = {fd(), static_cast<short>(events)};
  while (true) {
    const timespec left = absl::ToTimespec(std::max(deadline - absl::Now(), absl::ZeroDuration()));
    const int ready = ppoll(&wanted, 1, &left, nullptr);
    if (ready > 0) return absl::OkStatus();
    if (ready == 0) return absl::DeadlineExceededError("no answer within --shared-cache-timeout");
    if (errno != EINTR) return SystemError(errno);
  }
}

absl::StatusOr<size_t> Socket::Repeat(absl::FunctionRef<ssize_t()> call, int events,
                                      absl::Time deadline) {
  while (true) {
    const ssize_t size = call();
    if (size > 0) return size;
    if (size == 0) return Closed();
    if (errno != EAGAIN && errno != EINTR) return SystemError(errno);
    ABSL_RETURN_IF_ERROR(WaitFor(events, deadline));
  }
}

absl::StatusOr<size_t> Socket::RepeatTls(absl::FunctionRef<int()> call, absl::Time deadline) {
  while (true) {
    ERR_clear_error();
    const int size = call();
    if (size > 0) return size;
    const int error = SSL_get_error(tls_, size);
    if (error == SSL_ERROR_SSL) return absl::UnavailableError(absl::StrCat("TLS: ", TlsReason()));
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) return Closed();
    ABSL_RETURN_IF_ERROR(WaitFor(error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline));
  }
}

}  // namespace kiln::valkey
