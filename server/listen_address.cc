#include "server/listen_address.h"

#include <optional>

#include "absl/strings/str_cat.h"

namespace kiln {

absl::StatusOr<ListenAddress> ParseListenAddress(std::string_view option, std::string_view text) {
  std::optional<HostPort> address = HostPort::Parse(text);
  // Given a name, gRPC would be content to bind any one of its addresses.
  if (address && address->host == "localhost") address->host = "127.0.0.1";
  if (address && address->IsNumeric()) return *address;
  return absl::InvalidArgumentError(
      absl::StrCat(option, "=", text,
                   " is not HOST:PORT with a numeric host, as in 127.0.0.1:7420, 0.0.0.0:7420 or "
                   "[::]:7420"));
}

}  // namespace kiln
