#include "server/auth/authenticator.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace kiln {
namespace {

// Anything shorter can be guessed.
constexpr int kMinTokenLength = 16;

using TokenHash = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

// Tokens are only ever compared as hashes. How long that takes can reveal bits of a hash at most,
// which lead to no token.
TokenHash HashOf(std::string_view token) {
  TokenHash hash;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), hash.data());
  return hash;
}

// Removes the first word, which ends at any of `ends`, and the blanks after it.
std::string_view TakeWord(std::string_view& text, const char* ends) {
  const std::string_view word = text.substr(0, text.find_first_of(ends));
  text = absl::StripLeadingAsciiWhitespace(text.substr(word.size()));
  return word;
}

// A # inside a word is part of it.
std::string_view WithoutComment(std::string_view line) {
  if (line.starts_with('#')) return {};
  return line.substr(0, std::min(line.find(" #"), line.find("\t#")));
}

std::optional<Role> ParseRole(std::string_view word) {
  const auto name = std::ranges::find(kRoleNames, absl::AsciiStrToLower(word));
  if (name == kRoleNames.end()) return std::nullopt;
  return static_cast<Role>(name - kRoleNames.begin());
}

// Reads `ROLE[,ROLE...] [NAME]`. The error does not quote the word, which may be a misplaced token.
absl::StatusOr<Caller> ParseCaller(std::string_view text) {
  Caller caller;
  while (true) {
    const std::optional<Role> role = ParseRole(TakeWord(text, " \t,"));
    if (!role) {
      return absl::InvalidArgumentError(
          absl::StrCat("expected TOKEN ROLE[,ROLE...] [NAME], with roles among ",
                       absl::StrJoin(kRoleNames, ", ")));
    }
    caller.Grant(*role);
    if (!absl::ConsumePrefix(&text, ",")) break;
    text = absl::StripLeadingAsciiWhitespace(text);
  }
  caller.name = text;
  if (const std::optional<Role> role = ParseRole(TakeWord(text, " \t,"));
      role && !caller.Has(*role)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", Name(*role), "' may be a role or a name: put a comma before it, or change the name"));
  }
  return caller;
}

absl::Status AddLine(std::string_view line, int number,
                     absl::flat_hash_map<TokenHash, Caller>& callers) {
  const std::string_view token = TakeWord(line, " \t");
  ABSL_ASSIGN_OR_RETURN(Caller caller, ParseCaller(line));
  if (token.size() < kMinTokenLength || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a token needs at least ", kMinTokenLength,
                     " printable ASCII characters; `openssl rand -hex 32` makes one"));
  }
  if (caller.name.empty()) caller.name = absl::StrCat("line ", number);
  if (!callers.emplace(HashOf(token), std::move(caller)).second) {
    return absl::InvalidArgumentError("an earlier line has the same token");
  }
  return absl::OkStatus();
}

}  // namespace

struct Authenticator::Table {
  absl::flat_hash_map<TokenHash, Caller> callers;
};

Authenticator::Authenticator(bool required)
    : required_(required), table_(std::make_unique<Table>()) {}

Authenticator::~Authenticator() = default;

absl::StatusOr<Caller> Authenticator::Authenticate(std::string_view token) const {
  if (!required_) return Caller{.roles = ~0ULL};
  if (token.empty()) {
    return absl::UnauthenticatedError("a token is required: set --token-file or $KILN_TOKEN_FILE");
  }
  const TokenHash hash = HashOf(token);
  absl::ReaderMutexLock lock(mutex_);
  const auto known = table_->callers.find(hash);
  if (known == table_->callers.end()) {
    return absl::UnauthenticatedError("the token is not in the server's --tokens-file");
  }
  return known->second;
}

absl::Status Authenticator::SetTokens(std::string_view text) {
  // This is how a file looks while it is being rewritten. One with only a comment admits nobody.
  if (absl::StripAsciiWhitespace(text).empty()) {
    return absl::InvalidArgumentError("the file is empty");
  }
  auto table = std::make_unique<Table>();
  // Lines that were taken for one would make a token part of a name, and names are logged.
  const std::string lines = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  int number = 0;
  for (std::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(WithoutComment(line));
    if (line.empty()) continue;
    if (const absl::Status status = AddLine(line, number, table->callers); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat("line ", number, ": ", status.message()));
    }
  }
  absl::MutexLock lock(mutex_);
  table_ = std::move(table);
  return absl::OkStatus();
}

std::string_view BearerToken(std::string_view authorization) {
  authorization = absl::StripAsciiWhitespace(authorization);
  return absl::EqualsIgnoreCase(TakeWord(authorization, " \t"), "Bearer") ? authorization : "";
}

}  // namespace kiln
