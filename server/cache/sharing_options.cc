#include "server/cache/sharing_options.h"

#include <cstdlib>

#include "absl/status/status_macros.h"
#include "absl/strings/string_view.h"

namespace kiln {

void SharingOptions::Declare(CommandLine& line) {
  line.Option("--shared-cache", &url_,
              "A Valkey or Redis that replicas share: redis[s]://[USER@]HOST[:PORT][/DB]", "URL");
  line.Option("--shared-cache-password-file", &shared_.store.password_file, "Its password", "FILE");
  line.Option("--shared-cache-ca-file", &shared_.store.ca_file,
              "Who may sign its certificate; by default, the system's authorities", "FILE");
  line.Option("--shared-cache-timeout", &shared_.store.timeout,
              "How long to wait for it before working alone");
  line.Option("--shared-cache-ttl", &shared_.time_to_live, "How long it keeps an unused entry");
  signing_key_file_ = absl::NullSafeStringView(getenv("KILN_SIGNING_KEY_FILE"));
  line.Option(
      "--signing-key-file", &signing_key_file_,
      "32 bytes or more that sign shared entries and bundles; by default, the user's own key",
      "FILE");
}

absl::Status SharingOptions::ApplyTo(Cache::Options& cache, int workers) const {
  if (!signing_key_file_.empty()) cache.signing_key = SigningKey::Read(signing_key_file_);
  if (url_.empty()) {
    if (shared_.store.password_file.empty() && shared_.store.ca_file.empty())
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the shared cache's password and CA files need --shared-cache");
  }
  if (shared_.store.timeout < absl::Milliseconds(1) || shared_.store.timeout > absl::Minutes(10)) {
    return absl::InvalidArgumentError("--shared-cache-timeout must be from 1ms to 10m");
  }
  if (shared_.time_to_live < absl::Seconds(1) || shared_.time_to_live > absl::Hours(100'000)) {
    return absl::InvalidArgumentError("--shared-cache-ttl must be from 1s to 100000h");
  }
  SharedTier::Options& shared = cache.shared.emplace(shared_);
  shared.workers = workers;
  ABSL_ASSIGN_OR_RETURN(shared.store.address, valkey::Address::Parse(url_));
  return shared.store.Check();
}

}  // namespace kiln
