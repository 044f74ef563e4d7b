#ifndef KILN_SERVER_LISTEN_ADDRESS_H_
#define KILN_SERVER_LISTEN_ADDRESS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "process/host_port.h"

namespace kiln {

// Its host is numeric, and port 0 lets the system choose.
using ListenAddress = HostPort;

// Reads the value of `option`. "localhost" is 127.0.0.1, and any other name is refused.
absl::StatusOr<ListenAddress> ParseListenAddress(std::string_view option, std::string_view text);

}  // namespace kiln

#endif  // KILN_SERVER_LISTEN_ADDRESS_H_
