// A read-only JSON tree. It is a fraction of the size of nlohmann_json's and much quicker to build,
// which matters because reading a kernel is most of what a cache hit costs.

#ifndef KILN_COMPILER_INFO_JSON_H_
#define KILN_COMPILER_INFO_JSON_H_

#include <cstdint>
#include <memory_resource>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// Accessors never fail: asking a value for what it is not gives null, zero or nothing.
class Json {
 public:
  enum class Kind : uint8_t { kNull, kBool, kInteger, kUnsigned, kReal, kString, kArray, kObject };

  // The result lives in `arena`. Python's bare NaN and Infinity are read as strings.
  static absl::StatusOr<Json> Parse(std::string_view text, std::pmr::memory_resource& arena);

  static const Json& Null();
  static const Json& EmptyArray();

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::kNull; }
  bool is_bool() const { return kind_ == Kind::kBool; }
  // kUnsigned is for values above the range of int64 alone.
  bool is_integer() const { return kind_ == Kind::kInteger; }
  bool is_number() const { return kind_ >= Kind::kInteger && kind_ <= Kind::kReal; }
  bool is_string() const { return kind_ == Kind::kString; }
  bool is_array() const { return kind_ == Kind::kArray; }
  bool is_object() const { return kind_ == Kind::kObject; }

  // A bool is 0 or 1, and a kUnsigned gives its bit pattern.
  int64_t integer() const {
    return kind_ >= Kind::kBool && kind_ <= Kind::kUnsigned ? integer_ : 0;
  }
  double real() const;
  std::string_view text() const { return is_string() ? std::string_view(text_, size_) : ""; }
  // The elements of an array, or the members of an object.
  std::span<const Json> children() const {
    return kind_ >= Kind::kArray ? std::span(children_, size_) : std::span<const Json>();
  }
  // The elements of an array; any other value but null stands for a list of itself.
  std::span<const Json> AsList() const {
    return is_array() || is_null() ? children() : std::span(this, 1);
  }
  // For a member of an object.
  std::string_view key() const { return key_; }

  // An object's member, or null.
  const Json& operator[](std::string_view key) const;

 private:
  friend class JsonTreeBuilder;

  std::string_view key_;
  union {
    int64_t integer_ = 0;
    double real_;
    const char* text_;
    const Json* children_;
  };
  uint32_t size_ = 0;
  Kind kind_ = Kind::kNull;
};

}  // namespace kiln

#endif  // KILN_COMPILER_INFO_JSON_H_
