#include "compiler/info/json.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/graph.h"
#include "nlohmann/json.hpp"

namespace kiln {

// Receives the events of nlohmann_json's parser, whose names its methods must have.
class JsonTreeBuilder {
 public:
  explicit JsonTreeBuilder(std::pmr::memory_resource& arena) : arena_(arena) {}

  bool null() { return Push(Json::Kind::kNull); }
  bool boolean(bool value) { return Push(Json::Kind::kBool, value); }
  bool number_integer(int64_t value) { return Push(Json::Kind::kInteger, value); }
  bool number_unsigned(uint64_t value) {
    const auto bits = static_cast<int64_t>(value);
    return Push(bits < 0 ? Json::Kind::kUnsigned : Json::Kind::kInteger, bits);
  }
  bool number_float(double value, const std::string&) {
    if (!Push(Json::Kind::kReal)) return false;
    pending_.back().real_ = value;
    return true;
  }
  bool string(const std::string& value) {
    if (!Push(Json::Kind::kString)) return false;
    pending_.back().text_ = Keep<char>(value);
    pending_.back().size_ = value.size();
    return true;
  }
  bool binary(const nlohmann::json::binary_t&) { return false; }
  bool key(const std::string& name) {
    key_ = {Keep<char>(name), name.size()};
    return true;
  }
  bool start_object(size_t) { return Open(Json::Kind::kObject); }
  bool start_array(size_t) { return Open(Json::Kind::kArray); }
  bool end_object() { return Close(); }
  bool end_array() { return Close(); }
  bool parse_error(size_t, const std::string&, const std::exception& error) {
    // Drops the "[json.exception...] " in front and the token, of any length, at the end.
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    status_ = absl::InvalidArgumentError(
        absl::StrCat("invalid JSON: ", message.substr(0, message.find("; last read"))));
    return false;
  }

  absl::StatusOr<Json> result() const {
    if (!status_.ok()) return status_;
    return pending_.front();
  }

 private:
  // A real op takes about this many values, so no graph within the node limit needs more.
  static constexpr int64_t kMaxValues = int64_t{32} * kMaxNodes;

  bool Push(Json::Kind kind, int64_t integer = 0) {
    if (++values_ > kMaxValues) return Refuse("JSON values", kMaxValues);
    Json& value = pending_.emplace_back();
    value.key_ = std::exchange(key_, {});
    value.kind_ = kind;
    value.integer_ = integer;
    return true;
  }

  bool Open(Json::Kind kind) {
    if (open_.size() == kMaxNestingDepth)
      return Refuse("levels of nesting depth", kMaxNestingDepth);
    open_.push_back(pending_.size());
    return Push(kind);
  }

  bool Close() {
    const size_t position = open_.back();
    open_.pop_back();
    const auto children = std::span<const Json>(pending_).subspan(position + 1);
    pending_[position].children_ = Keep(children);
    pending_[position].size_ = children.size();
    pending_.resize(position + 1);
    return true;
  }

  template <typename T>
  const T* Keep(std::span<const T> items) {
    T* copy = std::pmr::polymorphic_allocator<T>(&arena_).allocate(items.size());
    std::uninitialized_copy(items.begin(), items.end(), copy);
    return copy;
  }

  bool Refuse(std::string_view what, int64_t limit) {
    status_ = absl::ResourceExhaustedError(absl::StrCat("over the limit of ", limit, " ", what));
    return false;
  }

  std::pmr::memory_resource& arena_;
  // Each open container, followed by the children that it has so far.
  std::vector<Json> pending_;
  std::vector<size_t> open_;
  std::string_view key_;
  int64_t values_ = 0;
  absl::Status status_;
};

namespace {

constexpr std::string_view kNonFiniteWords[] = {"NaN", "Infinity", "-Infinity"};

// AKG passes dumps through Python's json module, which writes these words without quotes.
std::string QuoteNonFiniteWords(std::string_view text) {
  std::string result;
  bool in_string = false;
  while (!text.empty()) {
    const auto word = std::ranges::find_if(
        kNonFiniteWords, [&](std::string_view candidate) { return text.starts_with(candidate); });
    if (!in_string && word != std::end(kNonFiniteWords)) {
      absl::StrAppend(&result, "\"", *word, "\"");
      text.remove_prefix(word->size());
      continue;
    }
    in_string ^= text[0] == '"';
    const std::string_view piece = text.substr(0, text[0] == '\\' ? 2 : 1);
    result += piece;
    text.remove_prefix(piece.size());
  }
  return result;
}

}  // namespace

absl::StatusOr<Json> Json::Parse(std::string_view text, std::pmr::memory_resource& arena) {
  std::string quoted;
  if (absl::StrContains(text, "NaN") || absl::StrContains(text, "Infinity")) {
    quoted = QuoteNonFiniteWords(text);
    text = quoted;
  }
  JsonTreeBuilder builder(arena);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder);
  return builder.result();
}

const Json& Json::Null() {
  static constexpr Json kNull;
  return kNull;
}

const Json& Json::EmptyArray() {
  static constexpr Json kEmpty = [] {
    Json array;
    array.children_ = nullptr;
    array.kind_ = Kind::kArray;
    return array;
  }();
  return kEmpty;
}

double Json::real() const {
  if (kind_ == Kind::kReal) return real_;
  if (kind_ == Kind::kUnsigned) return static_cast<double>(static_cast<uint64_t>(integer_));
  return static_cast<double>(integer());
}

const Json& Json::operator[](std::string_view key) const {
  if (!is_object()) return Null();
  for (const Json& member : children()) {
    if (member.key_ == key) return member;
  }
  return Null();
}

}  // namespace kiln
