#include "server/cache/seal.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "server/cache/record.pb.h"

namespace kiln {
namespace {

static_assert(Key::kSize == SigningKey::kSignatureBytes);

std::string Purpose() { return absl::StrCat("kiln entry ", kFormatVersion); }

std::string Hash(const Key& key, std::string_view bytes) {
  return std::string(
      Key::Of({{"format", kFormatVersion}, {"key", key.bytes()}, {"record", bytes}}).bytes());
}

}  // namespace

bool IsPortable(const stored::Record& record) {
  return record.has_plan() || record.has_kernel() || record.has_text();
}

RecordPtr ParseRecord(std::string_view bytes) {
  auto record = std::make_shared<stored::Record>();
  if (!record->ParseFromString(bytes)) return nullptr;
  for (const stored::Record::Plan::Kernel& kernel : record->plan().kernels()) {
    if (kernel.key().size() != Key::kSize) return nullptr;
  }
  return record;
}

std::string Seal(const Key& key, const stored::Record& record, const SigningKey* signer) {
  const std::string bytes = record.SerializeAsString();
  return (signer ? signer->Sign(Purpose(), {key.bytes(), bytes}) : Hash(key, bytes)) + bytes;
}

RecordPtr Unseal(const Key& key, std::string_view sealed, const SigningKey* signer) {
  if (sealed.size() < Key::kSize) return nullptr;
  const std::string_view tag = sealed.substr(0, Key::kSize), bytes = sealed.substr(Key::kSize);
  const bool genuine =
      signer ? signer->Verify(tag, Purpose(), {key.bytes(), bytes}) : tag == Hash(key, bytes);
  return genuine ? ParseRecord(bytes) : nullptr;
}

}  // namespace kiln
