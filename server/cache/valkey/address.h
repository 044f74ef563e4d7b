#ifndef KILN_SERVER_CACHE_VALKEY_ADDRESS_H_
#define KILN_SERVER_CACHE_VALKEY_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln::valkey {

struct Address {
  // Reads redis[s]://[USER@]HOST[:PORT][/DB]. An error never quotes the URL: it may hold a secret.
  static absl::StatusOr<Address> Parse(std::string_view url);

  // HOST:PORT. What was typed as the user may be a misplaced password, so it is never shown.
  std::string ToString() const;

  bool tls = false;
  std::string user;
  std::string host;
  int port = 6379;
  int database = 0;
};

}  // namespace kiln::valkey

#endif  // KILN_SERVER_CACHE_VALKEY_ADDRESS_H_
