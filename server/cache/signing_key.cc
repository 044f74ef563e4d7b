#include "server/cache/signing_key.h"

// The replacement for HMAC_CTX needs three objects and a list of parameters for the same job.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "process/file_descriptor.h"
#include "process/secret_file.h"
#include "utf8_validity.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// Fewer than one in 10^11 random keys pass for text.
bool IsText(std::string_view content) {
  const auto is_binary = [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); };
  return std::ranges::none_of(content, is_binary) && utf8_range::IsStructurallyValid(content);
}

// As PowerShell's > saves a text. The byte-order mark alone would pass for one random key in
// 65,536.
bool IsAsciiInUtf16(std::string_view content) {
  return (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF")) &&
         std::ranges::count(content, '\0') == std::ssize(content) / 2 - 1;
}

absl::StatusOr<fs::path> UserKeyFile() {
  const fs::path config = absl::NullSafeStringView(getenv("XDG_CONFIG_HOME"));
  const fs::path home = absl::NullSafeStringView(getenv("HOME"));
  if (config.empty() && home.empty()) {
    return absl::FailedPreconditionError("there is no --signing-key-file, and no $HOME for one");
  }
  return (config.empty() ? home / ".config" : config) / "kiln" / "signing.key";
}

// The file appears whole, and link, unlike rename, leaves the winner of a race in place.
absl::Status CreateKeyFile(const fs::path& path) {
  std::error_code ignored;
  fs::create_directories(path.parent_path().parent_path(), ignored);
  std::string secret(SigningKey::kMinBytes, '\0');
  CHECK_EQ(RAND_bytes(reinterpret_cast<uint8_t*>(secret.data()), secret.size()), 1);
  const std::string text = absl::BytesToHexString(secret) + "\n";

  const auto failure = [&] {
    return absl::FailedPreconditionError(absl::StrCat("there is no --signing-key-file, and ",
                                                      path.string(),
                                                      " cannot be made: ", strerror(errno)));
  };
  if (mkdir(path.parent_path().c_str(), 0700) != 0 && errno != EEXIST) return failure();
  std::string temporary = path.string() + ".XXXXXX";
  const FileDescriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file.valid()) return failure();
  absl::Cleanup remove = [&] { unlink(temporary.c_str()); };
  if (write(file.get(), text.data(), text.size()) != std::ssize(text) || fsync(file.get()) != 0 ||
      (link(temporary.c_str(), path.c_str()) != 0 && errno != EEXIST)) {
    return failure();
  }
  return absl::OkStatus();
}

}  // namespace

SigningKey::SigningKey(std::string secret)
    : secret_(std::move(secret)), id_(Sign("kiln key id", {}).substr(0, kIdBytes)) {}

absl::StatusOr<SigningKey> SigningKey::FromContent(std::string_view content) {
  if (IsAsciiInUtf16(content)) {
    return absl::InvalidArgumentError("the file is in UTF-16: save it as UTF-8");
  }
  std::string secret(content);
  if (IsText(content)) {
    secret = absl::StripAsciiWhitespace(absl::StripPrefix(content, "\xEF\xBB\xBF"));
    std::erase(secret, '\r');
  }
  if (secret.size() < kMinBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("it has ", secret.size(), " bytes",
                     secret.size() < content.size() ? " without the blanks around it" : "",
                     ", and needs at least ", kMinBytes, ": 'openssl rand -hex 32' makes one"));
  }
  return SigningKey(std::move(secret));
}

absl::StatusOr<SigningKey> SigningKey::Read(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string content, ReadSecretBytes("--signing-key-file", path));
  absl::StatusOr<SigningKey> key = FromContent(content);
  if (key.ok()) return key;
  return absl::InvalidArgumentError(
      absl::StrCat("--signing-key-file=", path, ": ", key.status().message()));
}

absl::StatusOr<SigningKey> SigningKey::OfUser() {
  ABSL_ASSIGN_OR_RETURN(const fs::path path, UserKeyFile());
  struct stat info;
  if (stat(path.c_str(), &info) != 0) {
    ABSL_RETURN_IF_ERROR(CreateKeyFile(path));
  } else if (info.st_uid != geteuid()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the signing key ", path.string(), " belongs to another user"));
  } else if ((info.st_mode & 077) != 0) {
    chmod(path.c_str(), info.st_mode & 0700);
  }
  return Read(path);
}

std::string SigningKey::Sign(std::string_view purpose,
                             std::initializer_list<std::string_view> parts) const {
  const std::unique_ptr<HMAC_CTX, void (*)(HMAC_CTX*)> hmac(HMAC_CTX_new(), HMAC_CTX_free);
  CHECK(HMAC_Init_ex(hmac.get(), secret_.data(), secret_.size(), EVP_sha256(), nullptr));
  const auto add = [&](std::string_view bytes) {
    CHECK(HMAC_Update(hmac.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()));
  };
  add(purpose);
  add(std::string(1, '\0'));
  std::ranges::for_each(parts, add);
  std::string signature(kSignatureBytes, '\0');
  CHECK(HMAC_Final(hmac.get(), reinterpret_cast<uint8_t*>(signature.data()), nullptr));
  return signature;
}

bool SigningKey::Verify(std::string_view signature, std::string_view purpose,
                        std::initializer_list<std::string_view> parts) const {
  return signature.size() == kSignatureBytes &&
         CRYPTO_memcmp(signature.data(), Sign(purpose, parts).data(), kSignatureBytes) == 0;
}

}  // namespace kiln
