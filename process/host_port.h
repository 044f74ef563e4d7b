#ifndef KILN_PROCESS_HOST_PORT_H_
#define KILN_PROCESS_HOST_PORT_H_

#include <optional>
#include <string>
#include <string_view>

namespace kiln {

struct HostPort {
  // A name, an IPv4 address, or an IPv6 address in brackets.
  std::string host;
  int port = 0;

  // Nothing if the text is not HOST:PORT. Names come out in lower case.
  static std::optional<HostPort> Parse(std::string_view text);

  // These look nothing up. The only name that counts as loopback is "localhost".
  bool IsNumeric() const;
  bool IsLoopback() const;

  std::string ToString() const;
  bool operator==(const HostPort&) const = default;
};

}  // namespace kiln

#endif  // KILN_PROCESS_HOST_PORT_H_
