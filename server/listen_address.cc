#include "server/listen_address.h"

#include <arpa/inet.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

bool IsLoopback(const std::string& host) {
  if (host.starts_with('[') && host.ends_with(']')) {
    in6_addr address;
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address) == 1 &&
           IN6_IS_ADDR_LOOPBACK(&address);
  }
  in_addr address;
  return inet_pton(AF_INET, host.c_str(), &address) == 1 &&
         ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

}  // namespace

std::string ListenAddress::ToString() const { return absl::StrCat(host, ":", port); }

absl::StatusOr<ListenAddress> ParseLoopbackAddress(std::string_view text) {
  const size_t colon = text.rfind(':');
  ListenAddress address = {std::string(text.substr(0, colon))};
  if (colon == text.npos || !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      address.port < 0 || address.port > UINT16_MAX) {
    return absl::InvalidArgumentError(
        absl::StrCat("--listen=", text, " is not HOST:PORT, as in 127.0.0.1:7420"));
  }
  // Given a name, gRPC would be content to bind any one of its addresses.
  if (absl::EqualsIgnoreCase(address.host, "localhost")) address.host = "127.0.0.1";
  if (!IsLoopback(address.host)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--listen=", text,
        " is not a loopback address: the server has no TLS or authentication yet, and whoever "
        "reaches it can run kernels on it"));
  }
  return address;
}

}  // namespace kiln
