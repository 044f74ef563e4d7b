#ifndef KILN_CLIENT_SETTINGS_H_
#define KILN_CLIENT_SETTINGS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/connection.h"
#include "process/host_port.h"

// What a connection's options and the environment come to.
namespace kiln {

inline constexpr std::string_view kFallBackLocally = "local";

// Fills in what is empty from the environment and the defaults, and checks the values' forms.
absl::Status CompleteSettings(Connection::Options& options);

// The distinct addresses of the list. Refuses one that a token would reach in the clear.
absl::StatusOr<std::vector<HostPort>> ServerAddresses(const Connection::Options& options);

bool UsesTls(const Connection::Options& options);

// Empty if there is none. Errors never quote it.
absl::StatusOr<std::string> ReadToken(const Connection::Options& options);

}  // namespace kiln

#endif  // KILN_CLIENT_SETTINGS_H_
