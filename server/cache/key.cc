#include "server/cache/key.h"

// The EVP interface would add milliseconds to start-up and a lock to each hash.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <cstdint>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"

namespace kiln {

Key Key::Of(std::initializer_list<Part> parts) {
  SHA256_CTX hash;
  SHA256_Init(&hash);
  for (const Part& part : parts) {
    for (const std::string_view text : {part.name, part.value}) {
      const uint64_t size = text.size();
      SHA256_Update(&hash, &size, sizeof size);
      SHA256_Update(&hash, text.data(), size);
    }
  }
  Key key;
  SHA256_Final(reinterpret_cast<unsigned char*>(key.bytes_.data()), &hash);
  return key;
}

Key Key::FromBytes(std::string_view bytes) {
  CHECK_EQ(bytes.size(), kSize);
  Key key;
  bytes.copy(key.bytes_.data(), kSize);
  return key;
}

std::optional<Key> Key::FromHex(std::string_view hex) {
  std::string bytes;
  if (hex.size() != 2 * kSize || !absl::HexStringToBytes(hex, &bytes)) return std::nullopt;
  return FromBytes(bytes);
}

std::string Key::ToHex() const { return absl::BytesToHexString(bytes()); }

}  // namespace kiln
