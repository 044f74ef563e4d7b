#ifndef KILN_SERVER_OBSERVE_TLS_CONTEXT_H_
#define KILN_SERVER_OBSERVE_TLS_CONTEXT_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "openssl/ssl.h"
#include "process/tls_files.h"

namespace kiln {

// A server's context for TLS 1.2 and later. If there are `authorities`, clients are asked
// for a certificate: they may send none, as a probe does, but not one that fails verification.
absl::StatusOr<std::shared_ptr<SSL_CTX>> NewTlsContext(const TlsKeys& keys);

// The subject of the client's certificate, as RFC 2253 writes it, if it showed a valid one.
std::optional<std::string> VerifiedSubject(const SSL* session);

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_TLS_CONTEXT_H_
