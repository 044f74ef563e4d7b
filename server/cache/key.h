#ifndef KILN_SERVER_CACHE_KEY_H_
#define KILN_SERVER_CACHE_KEY_H_

#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace kiln {

// A SHA-256 that names a cache entry.
class Key {
 public:
  static constexpr size_t kSize = 32;

  struct Part {
    std::string_view name;
    std::string_view value;
  };

  // Lengths are hashed too, so different lists of parts never run together into the same bytes.
  static Key Of(std::initializer_list<Part> parts);
  // Requires kSize bytes.
  static Key FromBytes(std::string_view bytes);
  static std::optional<Key> FromHex(std::string_view hex);

  std::string_view bytes() const { return {bytes_.data(), kSize}; }
  std::string ToHex() const;

  friend bool operator==(const Key&, const Key&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Key& key) {
    return H::combine(std::move(state), key.bytes());
  }

 private:
  std::array<char, kSize> bytes_ = {};
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_KEY_H_
