#ifndef KILN_SERVER_AUTH_POLICY_H_
#define KILN_SERVER_AUTH_POLICY_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "server/auth/caller.h"

// Who may call what. A method is named by its path, as in "/kiln.v1.Compiler/Compile".
namespace kiln {

// Whether anybody may call it, with no credentials.
bool IsOpen(std::string_view method);

// PermissionDenied unless a rule lets the caller in. So a method without a rule is closed to all.
absl::Status Authorize(const Caller& caller, std::string_view method);

// The holder of a verified certificate, given its subject as RFC 2253 writes it. All may compile
// and execute, and those with OU=kiln-admin are admins too.
Caller CertificateHolder(std::string_view subject);

}  // namespace kiln

#endif  // KILN_SERVER_AUTH_POLICY_H_
