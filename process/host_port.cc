#include "process/host_port.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

std::optional<in_addr> AsIpv4(const std::string& host) {
  in_addr address;
  if (inet_pton(AF_INET, host.c_str(), &address) != 1) return std::nullopt;
  return address;
}

std::optional<in6_addr> AsIpv6(const std::string& host) {
  in6_addr address;
  if (!host.starts_with('[') || !host.ends_with(']') ||
      inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address) != 1) {
    return std::nullopt;
  }
  return address;
}

// Digits and dots alone are a mistyped address, not a name.
bool IsName(std::string_view host) {
  return std::ranges::any_of(host, absl::ascii_isalpha) && std::ranges::all_of(host, [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
         });
}

}  // namespace

std::optional<HostPort> HostPort::Parse(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const size_t colon = text.rfind(':');
  HostPort address = {absl::AsciiStrToLower(text.substr(0, colon))};
  if (colon == text.npos || !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      address.port < 0 || address.port > UINT16_MAX ||
      !(address.IsNumeric() || IsName(address.host))) {
    return std::nullopt;
  }
  return address;
}

bool HostPort::IsNumeric() const { return AsIpv4(host) || AsIpv6(host); }

bool HostPort::IsLoopback() const {
  if (const auto address = AsIpv4(host)) {
    return ntohl(address->s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  if (const auto address = AsIpv6(host)) return IN6_IS_ADDR_LOOPBACK(&*address);
  return host == "localhost";
}

std::string HostPort::ToString() const { return absl::StrCat(host, ":", port); }

}  // namespace kiln
