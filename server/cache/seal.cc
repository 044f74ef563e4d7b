#include "server/cache/seal.h"

#include "absl/strings/str_cat.h"
#include "server/cache/record.pb.h"

namespace kiln {
namespace {

Key Tag(const Key& key, std::string_view bytes) {
  return Key::Of({{"format", kFormatVersion}, {"key", key.bytes()}, {"record", bytes}});
}

}  // namespace

std::string Seal(const Key& key, const stored::Record& record) {
  const std::string bytes = record.SerializeAsString();
  return absl::StrCat(Tag(key, bytes).bytes(), bytes);
}

RecordPtr Unseal(const Key& key, std::string_view sealed) {
  if (sealed.size() < Key::kSize) return nullptr;
  const std::string_view bytes = sealed.substr(Key::kSize);
  if (!sealed.starts_with(Tag(key, bytes).bytes())) return nullptr;
  auto record = std::make_shared<stored::Record>();
  return record->ParseFromString(bytes) ? record : nullptr;
}

}  // namespace kiln
