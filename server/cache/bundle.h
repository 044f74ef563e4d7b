#ifndef KILN_SERVER_CACHE_BUNDLE_H_
#define KILN_SERVER_CACHE_BUNDLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "server/cache/signing_key.h"
#include "server/cache/tier.h"

// Cache entries as one signed, compressed stream: see docs/formats.md. Users keep bundles, so every
// release must read every version that has ever been written. Writer and reader each hold one block
// and one entry at a time.
namespace kiln {

inline constexpr int64_t kMaxBundledRecordBytes = 256 << 20;

class BundleWriter {
 public:
  using Sink = absl::AnyInvocable<absl::Status(std::string bytes)>;

  BundleWriter(SigningKey signer, Sink sink);

  // Requires a record of at most kMaxBundledRecordBytes.
  absl::Status Add(const KeyedRecord& entry);
  // Without this, no reader accepts the bundle.
  absl::Status Finish();

 private:
  absl::Status Append(std::string_view bytes);
  absl::Status WriteBlock();

  const SigningKey signer_;
  Sink sink_;
  // It goes out with the first block.
  std::string header_;
  std::string last_signature_;
  std::string block_;
};

class BundleReader {
 public:
  // Gives the next bytes, or nothing at their end.
  using Source = absl::AnyInvocable<std::optional<std::string>()>;

  BundleReader(SigningKey signer, Source source)
      : signer_(std::move(signer)), source_(std::move(source)) {}

  // Nothing once the bundle has ended and has proved whole. An entry is given only after its bytes'
  // signature has been checked. Do not call this again after that, or after an error.
  absl::StatusOr<std::optional<KeyedRecord>> Next();

  // The entries so far that this release cannot use, because a later one wrote them.
  int64_t skipped() const { return skipped_; }

 private:
  absl::Status ReadHeader();
  // Leaves the block empty if it is the last.
  absl::Status ReadBlock();
  // Both give fewer bytes only at the end: of the file, and of the blocks' content.
  std::string Take(size_t size);
  absl::StatusOr<std::string> TakeContent(size_t size);

  const SigningKey signer_;
  Source source_;
  std::string input_, block_;
  std::string_view unread_input_, unread_block_;
  int64_t offset_ = 0;
  std::string last_signature_;
  int64_t skipped_ = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_BUNDLE_H_
