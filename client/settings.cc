#include "client/settings.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "process/child_process.h"
#include "process/secret_file.h"

namespace kiln {
namespace {

std::string_view Variable(const char* name) {
  return absl::StripAsciiWhitespace(absl::NullSafeStringView(getenv(name)));
}

// If the setting is blank, it becomes the first of the variables that is not.
void Default(std::string& setting, std::initializer_list<const char*> variables) {
  absl::StripAsciiWhitespace(&setting);
  for (const char* name : variables) {
    if (setting.empty()) setting = Variable(name);
  }
}

std::string Endpoint(const char* host, const char* port) {
  return Variable(host).empty() ? "" : absl::StrCat(Variable(host), ":", Variable(port));
}

void NameJobAndRank(Connection::Options& options) {
  Default(options.job, {"KILN_JOB"});
  // torchrun calls every job "none" unless it is given an id.
  if (Variable("TORCHELASTIC_RUN_ID") != "none") Default(options.job, {"TORCHELASTIC_RUN_ID"});
  Default(options.job, {"SLURM_JOB_ID"});
  // Failing a name, the ranks of a job share the place where they meet.
  if (options.job.empty()) options.job = Endpoint("MASTER_ADDR", "MASTER_PORT");
  if (options.job.empty()) options.job = Endpoint("MS_SCHED_HOST", "MS_SCHED_PORT");
  Default(options.rank, {"KILN_RANK", "RANK", "RANK_ID", "MS_NODE_ID", "SLURM_PROCID"});
}

absl::Status Unreadable(std::string_view setting, std::string_view value, std::string_view form) {
  return absl::InvalidArgumentError(
      absl::StrCat(setting, " must be ", form, ", not '", absl::CHexEscape(value), "'"));
}

absl::Status ChooseFallbackAndPatience(Connection::Options& options) {
  Default(options.fallback, {"KILN_FALLBACK"});
  absl::AsciiStrToLower(&options.fallback);
  const bool falls_back = options.fallback == kFallBackLocally;
  if (!falls_back && !options.fallback.empty() && options.fallback != "none") {
    return Unreadable("--fallback or $KILN_FALLBACK", options.fallback, "local or none");
  }
  absl::Duration& patience = options.connect_timeout;
  if (patience > absl::ZeroDuration()) return absl::OkStatus();
  patience = absl::Seconds(falls_back ? 3 : 10);
  const std::string_view text = Variable("KILN_CONNECT_TIMEOUT");
  if (text.empty() || (absl::ParseDuration(text, &patience) && patience > absl::ZeroDuration())) {
    return absl::OkStatus();
  }
  return Unreadable("$KILN_CONNECT_TIMEOUT", text, "a time such as 90s or 250ms");
}

absl::StatusOr<HostPort> ParseServerAddress(std::string_view text) {
  // gRPC's own way to write a name.
  absl::ConsumePrefix(&text, "dns:///");
  const std::optional<HostPort> address = HostPort::Parse(text);
  if (address && address->port != 0) return *address;
  // What comes before an @ may be a password.
  const std::string shown = absl::StrContains(text, '@')
                                ? absl::StrCat("...", text.substr(text.rfind('@')))
                                : std::string(text);
  return absl::InvalidArgumentError(absl::StrCat(
      "a server's address is HOST:PORT, ",
      absl::StrContains(text, "://") ? "not a URL" : "as in kiln:7420, 10.0.0.1:7420 or [::1]:7420",
      ": cannot use '", absl::CHexEscape(shown), "'"));
}

}  // namespace

absl::Status CompleteSettings(Connection::Options& options) {
  Default(options.address, {"KILN_SERVER"});
  if (options.server_program.empty()) options.server_program = SiblingProgram("kiln-server");
  if (options.token_file.empty()) Default(options.token, {"KILN_TOKEN"});
  Default(options.token_file, {"KILN_TOKEN_FILE"});
  Default(options.tls_ca_file, {"KILN_TLS_CA_FILE"});
  Default(options.tls_cert_file, {"KILN_TLS_CERT_FILE"});
  Default(options.tls_key_file, {"KILN_TLS_KEY_FILE"});
  Default(options.tls_server_name, {"KILN_TLS_SERVER_NAME"});
  const std::string_view insecure = Variable("KILN_INSECURE");
  if (!options.insecure && !insecure.empty() && !absl::SimpleAtob(insecure, &options.insecure)) {
    return Unreadable("$KILN_INSECURE", insecure, "1 or 0");
  }
  NameJobAndRank(options);
  return ChooseFallbackAndPatience(options);
}

absl::StatusOr<std::vector<HostPort>> ServerAddresses(const Connection::Options& options) {
  const bool exposes_token = (!options.token.empty() || !options.token_file.empty()) &&
                             !UsesTls(options) && !options.insecure;
  std::vector<HostPort> addresses;
  for (const std::string_view item :
       absl::StrSplit(options.address, absl::ByAnyChar(",\n"), absl::SkipWhitespace())) {
    ABSL_ASSIGN_OR_RETURN(const HostPort address,
                          ParseServerAddress(absl::StripAsciiWhitespace(item)));
    if (exposes_token && !address.IsLoopback()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the token would travel to ", address.ToString(),
          " in the clear: turn TLS on with --tls-ca-file or $KILN_TLS_CA_FILE, or allow it with "
          "--insecure or KILN_INSECURE=1"));
    }
    if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(address);
  }
  if (addresses.empty() && !options.address.empty()) {
    return ParseServerAddress(options.address).status();
  }
  return addresses;
}

bool UsesTls(const Connection::Options& options) {
  return !options.tls_ca_file.empty() || !options.tls_cert_file.empty() ||
         !options.tls_key_file.empty() || !options.tls_server_name.empty();
}

absl::StatusOr<std::string> ReadToken(const Connection::Options& options) {
  std::string token(absl::StripAsciiWhitespace(options.token));
  std::string source = "the token";
  if (token.empty()) {
    if (options.token_file.empty()) return token;
    ABSL_ASSIGN_OR_RETURN(token, ReadSecretFile("--token-file", options.token_file));
    source = "--token-file=" + options.token_file;
  }
  // gRPC refuses headers of more than 8 KiB in all.
  if (token.empty() || token.size() > 4096 || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(absl::StrCat(
        source, " must be one word of at most 4096 printable ASCII characters, without its roles"));
  }
  return token;
}

}  // namespace kiln
