#ifndef KILN_SERVER_AUTH_CALLER_H_
#define KILN_SERVER_AUTH_CALLER_H_

#include <array>
#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>

namespace kiln {

// No role implies another.
enum class Role : uint8_t { kCompile, kExecute, kAdmin };

inline constexpr std::array<std::string_view, 3> kRoleNames = {"compile", "execute", "admin"};

inline std::string_view Name(Role role) { return kRoleNames[static_cast<int>(role)]; }

// Who is calling, and what they may do.
struct Caller {
  // Safe to log: the name in the tokens file, or else the number of the token's line.
  std::string name;
  std::bitset<kRoleNames.size()> roles;

  bool Has(Role role) const { return roles[static_cast<int>(role)]; }
  void Grant(Role role) { roles.set(static_cast<int>(role)); }
};

}  // namespace kiln

#endif  // KILN_SERVER_AUTH_CALLER_H_
