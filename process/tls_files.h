#ifndef KILN_PROCESS_TLS_FILES_H_
#define KILN_PROCESS_TLS_FILES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// What one end of a TLS connection holds, as PEM text.
struct TlsKeys {
  std::string chain;
  std::string key;
  // Who may sign the other end's certificate.
  std::string authorities;

  bool operator==(const TlsKeys&) const = default;
};

// Where that is kept. A path may be empty.
struct TlsFiles {
  std::string cert_file;
  std::string key_file;
  std::string ca_file;
  // What errors call the last.
  std::string_view ca_option = "--tls-ca-file";

  absl::StatusOr<TlsKeys> Read() const;
  // Whether every certificate is whole, and the key is the first one's. gRPC would only fail each
  // handshake. Errors name the file and never quote it.
  absl::Status Check(const TlsKeys& keys) const;
};

}  // namespace kiln

#endif  // KILN_PROCESS_TLS_FILES_H_
