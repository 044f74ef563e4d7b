#ifndef KILN_SERVER_LISTEN_ADDRESS_H_
#define KILN_SERVER_LISTEN_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

struct ListenAddress {
  // A numeric address, in brackets if it is IPv6.
  std::string host;
  // 0 lets the system choose.
  int port = 0;

  std::string ToString() const;
};

// Reads HOST:PORT, and refuses any host but a loopback address or "localhost", which is 127.0.0.1.
absl::StatusOr<ListenAddress> ParseLoopbackAddress(std::string_view text);

}  // namespace kiln

#endif  // KILN_SERVER_LISTEN_ADDRESS_H_
