// Each block's signature covers the one before, so blocks cannot be dropped, moved or borrowed from
// another bundle. It is checked before the block is decompressed, into a buffer of bounded size.

#include "server/cache/bundle.h"

#include <zstd.h>

#include <algorithm>

#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "server/cache/record.pb.h"
#include "server/cache/seal.h"

namespace kiln {
namespace {

constexpr std::string_view kMagic = "KILNBNDL";
constexpr uint32_t kVersion = 1;
// Of a stored::Record. Entries of another kind are skipped.
constexpr uint32_t kRecordEntry = 1;
constexpr std::string_view kHeaderPurpose = "kiln bundle header";
constexpr std::string_view kBlockPurpose = "kiln bundle block";

constexpr size_t kNumberBytes = 4;
constexpr size_t kEntryHeadBytes = 2 * kNumberBytes + Key::kSize;
constexpr size_t kMaxBlockBytes = 1 << 20;
constexpr size_t kMaxFrameBytes = 2 << 20;

std::string Encode(uint32_t number) {
  std::string bytes;
  for (size_t i = 0; i < kNumberBytes; ++i) bytes += static_cast<char>(number >> 8 * i);
  return bytes;
}

uint32_t NumberAt(std::string_view bytes, size_t offset) {
  uint32_t number = 0;
  for (size_t i = 0; i < kNumberBytes; ++i) {
    number |= uint32_t{static_cast<uint8_t>(bytes[offset + i])} << 8 * i;
  }
  return number;
}

// Moves bytes from the front of `from` until `to` has `size`.
void Move(std::string_view& from, std::string& to, size_t size) {
  const std::string_view part = from.substr(0, size - to.size());
  to += part;
  from.remove_prefix(part.size());
}

absl::Status Truncated(int64_t size) {
  return absl::DataLossError(absl::StrCat("the bundle is cut short, after ", size, " bytes"));
}

absl::Status Damaged(int64_t offset, std::string_view why) {
  return absl::DataLossError(absl::StrCat("the bundle is damaged at byte ", offset, ": ", why));
}

}  // namespace

BundleWriter::BundleWriter(SigningKey signer, Sink sink)
    : signer_(std::move(signer)),
      sink_(std::move(sink)),
      header_(absl::StrCat(kMagic, Encode(kVersion), signer_.id())),
      last_signature_(signer_.Sign(kHeaderPurpose, {header_})) {}

absl::Status BundleWriter::Add(const KeyedRecord& entry) {
  const std::string record = entry.record->SerializeAsString();
  CHECK_LE(std::ssize(record), kMaxBundledRecordBytes);
  ABSL_RETURN_IF_ERROR(
      Append(absl::StrCat(Encode(kRecordEntry), Encode(record.size()), entry.key.bytes())));
  return Append(record);
}

absl::Status BundleWriter::Finish() {
  if (!block_.empty()) ABSL_RETURN_IF_ERROR(WriteBlock());
  return WriteBlock();
}

absl::Status BundleWriter::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    Move(bytes, block_, kMaxBlockBytes);
    if (block_.size() == kMaxBlockBytes) ABSL_RETURN_IF_ERROR(WriteBlock());
  }
  return absl::OkStatus();
}

absl::Status BundleWriter::WriteBlock() {
  std::string frame;
  if (!block_.empty()) {
    frame.resize(ZSTD_compressBound(block_.size()));
    const size_t size = ZSTD_compress(frame.data(), frame.size(), block_.data(), block_.size(),
                                      ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(size)) return absl::InternalError(ZSTD_getErrorName(size));
    frame.resize(size);
    block_.clear();
  }
  const std::string size = Encode(frame.size());
  last_signature_ = signer_.Sign(kBlockPurpose, {last_signature_, size, frame});
  return sink_(absl::StrCat(std::exchange(header_, {}), size, frame, last_signature_));
}

absl::StatusOr<std::optional<KeyedRecord>> BundleReader::Next() {
  if (last_signature_.empty()) ABSL_RETURN_IF_ERROR(ReadHeader());
  for (;; ++skipped_) {
    ABSL_ASSIGN_OR_RETURN(const std::string head, TakeContent(kEntryHeadBytes));
    if (head.empty()) break;
    if (head.size() < kEntryHeadBytes) return Damaged(offset_, "its last entry is incomplete");
    const uint32_t size = NumberAt(head, kNumberBytes);
    if (size > kMaxBundledRecordBytes) {
      return absl::ResourceExhaustedError("an entry is larger than the limit of 256 MiB");
    }
    ABSL_ASSIGN_OR_RETURN(const std::string bytes, TakeContent(size));
    if (bytes.size() < size) return Damaged(offset_, "its last entry is incomplete");
    RecordPtr record = NumberAt(head, 0) == kRecordEntry ? ParseRecord(bytes) : nullptr;
    if (record && IsPortable(*record)) {
      return KeyedRecord{Key::FromBytes(head.substr(2 * kNumberBytes)), std::move(record)};
    }
  }
  const int64_t end = offset_;
  if (!Take(1).empty()) return Damaged(end, "something follows its end");
  return std::nullopt;
}

absl::Status BundleReader::ReadHeader() {
  constexpr size_t kIdOffset = kMagic.size() + kNumberBytes;
  const std::string header = Take(kIdOffset + SigningKey::kIdBytes);
  if (!header.starts_with(kMagic)) return absl::InvalidArgumentError("this is not a Kiln bundle");
  if (header.size() < kIdOffset + SigningKey::kIdBytes) return Truncated(offset_);
  if (const uint32_t version = NumberAt(header, kMagic.size()); version != kVersion) {
    return absl::UnimplementedError(absl::StrCat(
        "the bundle has version ", version, ", and the server reads up to version ", kVersion));
  }
  if (const std::string id = header.substr(kIdOffset); id != signer_.id()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the bundle was signed with another signing key (id ", absl::BytesToHexString(id),
        ") than the server's (id ", absl::BytesToHexString(signer_.id()),
        "): both need the same --signing-key-file"));
  }
  last_signature_ = signer_.Sign(kHeaderPurpose, {header});
  return absl::OkStatus();
}

absl::Status BundleReader::ReadBlock() {
  const int64_t start = offset_;
  const std::string size = Take(kNumberBytes);
  if (size.size() < kNumberBytes) return Truncated(offset_);
  if (NumberAt(size, 0) > kMaxFrameBytes) return Damaged(start, "a block is too large");
  const std::string frame = Take(NumberAt(size, 0));
  const std::string signature = Take(SigningKey::kSignatureBytes);
  if (signature.size() < SigningKey::kSignatureBytes) return Truncated(offset_);
  if (!signer_.Verify(signature, kBlockPurpose, {last_signature_, size, frame})) {
    return Damaged(start, "a block's signature is wrong");
  }
  last_signature_ = signature;
  if (frame.empty()) return absl::OkStatus();

  block_.resize(kMaxBlockBytes);
  const size_t bytes = ZSTD_decompress(block_.data(), block_.size(), frame.data(), frame.size());
  if (ZSTD_isError(bytes) || bytes == 0)
    return Damaged(start, "a block is not up to 1 MiB of zstd");
  unread_block_ = {block_.data(), bytes};
  return absl::OkStatus();
}

std::string BundleReader::Take(size_t size) {
  std::string bytes;
  for (Move(unread_input_, bytes, size); bytes.size() < size; Move(unread_input_, bytes, size)) {
    std::optional<std::string> more = source_();
    if (!more) break;
    unread_input_ = input_ = *std::move(more);
  }
  offset_ += bytes.size();
  return bytes;
}

absl::StatusOr<std::string> BundleReader::TakeContent(size_t size) {
  std::string bytes;
  for (Move(unread_block_, bytes, size); bytes.size() < size; Move(unread_block_, bytes, size)) {
    ABSL_RETURN_IF_ERROR(ReadBlock());
    if (unread_block_.empty()) break;
  }
  return bytes;
}

}  // namespace kiln
