#include "server/cache/valkey/address.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace kiln::valkey {
namespace {

bool IsHostCharacter(char c) { return absl::ascii_isalnum(c) || absl::StrContains(".-_:%", c); }

}  // namespace

absl::StatusOr<Address> Address::Parse(std::string_view url) {
  const absl::Status malformed = absl::InvalidArgumentError(
      "--shared-cache must be redis://[USER@]HOST[:PORT][/DB], or rediss://... for TLS");
  std::string_view rest = absl::StripAsciiWhitespace(url);
  Address address = {.tls = absl::StartsWithIgnoreCase(rest, "rediss://")};
  if (!address.tls && !absl::StartsWithIgnoreCase(rest, "redis://")) return malformed;
  rest.remove_prefix(rest.find("://") + 3);

  if (const size_t at = rest.rfind('@'); at != rest.npos) {
    address.user = rest.substr(0, at);
    rest.remove_prefix(at + 1);
  }
  if (absl::StrContains(address.user, ':')) {
    return absl::InvalidArgumentError(
        "--shared-cache must not hold a password, since anybody can read a process's arguments: "
        "use --shared-cache-password-file");
  }
  if (const size_t slash = rest.find('/'); slash != rest.npos) {
    const std::string_view number = rest.substr(slash + 1);
    if (!number.empty() && !absl::SimpleAtoi(number, &address.database)) return malformed;
    rest = rest.substr(0, slash);
  }
  if (const size_t colon = rest.rfind(':'); colon != rest.npos && !rest.ends_with(']')) {
    if (!absl::SimpleAtoi(rest.substr(colon + 1), &address.port)) return malformed;
    rest = rest.substr(0, colon);
  }
  const bool bracketed = rest.starts_with('[') && rest.ends_with(']');
  address.host = bracketed ? rest.substr(1, rest.size() - 2) : rest;
  if (address.host.empty() || !std::ranges::all_of(address.host, IsHostCharacter) ||
      absl::StrContains(address.host, ':') != bracketed || address.port < 1 ||
      address.port > 65535 || address.database < 0) {
    return malformed;
  }
  return address;
}

std::string Address::ToString() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

}  // namespace kiln::valkey
