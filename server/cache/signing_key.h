#ifndef KILN_SERVER_CACHE_SIGNING_KEY_H_
#define KILN_SERVER_CACHE_SIGNING_KEY_H_

#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// The secret behind the signatures on shared entries and bundles. Thread-safe.
class SigningKey {
 public:
  static constexpr size_t kMinBytes = 32;
  static constexpr size_t kSignatureBytes = 32;
  static constexpr size_t kIdBytes = 8;

  // A binary file is the key as it stands. A text file gives the same key however it was saved:
  // a byte-order mark, carriage returns and the blanks around it do not count.
  static absl::StatusOr<SigningKey> FromContent(std::string_view content);
  static absl::StatusOr<SigningKey> Read(const std::string& path);
  // The key in the user's configuration folder, which is made if there is none. Processes that race
  // to make it all get the same one.
  static absl::StatusOr<SigningKey> OfUser();

  // HMAC-SHA-256 over the purpose, a zero byte and the parts, of which only the last may vary in
  // length. No signature for one purpose holds for another.
  std::string Sign(std::string_view purpose, std::initializer_list<std::string_view> parts) const;
  bool Verify(std::string_view signature, std::string_view purpose,
              std::initializer_list<std::string_view> parts) const;

  // Tells keys apart, and is safe to show.
  const std::string& id() const { return id_; }

 private:
  explicit SigningKey(std::string secret);

  std::string secret_;
  std::string id_;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SIGNING_KEY_H_
