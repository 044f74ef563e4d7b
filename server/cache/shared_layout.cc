#include "server/cache/shared_layout.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/cache/record.pb.h"
#include "server/cache/seal.h"

namespace kiln {
namespace {

using valkey::Reply;

// The store does nothing else during a command.
constexpr size_t kKeysPerFetch = 1024;

}  // namespace

std::string InMilliseconds(absl::Duration time) {
  return absl::StrCat(absl::ToInt64Milliseconds(time));
}

SharedLayout::SharedLayout(SigningKey signer, absl::Duration time_to_live)
    : signer_(std::move(signer)),
      signer_id_(absl::BytesToHexString(signer_.id())),
      prefix_(absl::StrCat("kiln:", kFormatVersion, ":", signer_id_, ":")),
      time_to_live_(time_to_live) {}

std::string SharedLayout::Relatives(std::string_view outline) const {
  return absl::StrCat(prefix_, "outline:", absl::BytesToHexString(outline));
}

void SharedLayout::Fetch(valkey::Pipeline& pipeline, absl::Span<const Key> keys,
                         std::function<void(size_t, const Fetched&)> use) const {
  for (size_t first = 0; first < keys.size(); first += kKeysPerFetch) {
    const absl::Span<const Key> part = keys.subspan(first, kKeysPerFetch);
    std::vector<std::string> words = {"MGET"};
    for (const Key& key : part) words.push_back(Entry(key));
    auto handler = [=, this, asked = std::vector(part.begin(), part.end())](const Reply& values) {
      for (size_t i = 0; i < asked.size(); ++i) {
        RecordPtr record = Unseal(asked[i], values[i].text, &signer_);
        const bool rejected = record == nullptr && values[i].kind != Reply::Kind::kNil;
        use(first + i, {std::move(record), rejected, std::ssize(values[i].text)});
      }
    };
    pipeline.Add(std::vector<std::string_view>(words.begin(), words.end()), std::move(handler));
  }
}

void SharedLayout::Store(valkey::Pipeline& pipeline, const KeyedRecord& entry) const {
  const std::string life = InMilliseconds(time_to_live_);
  pipeline.Add({"SET", Entry(entry.key), Seal(entry.key, *entry.record, &signer_), "PX", life});
  if (!entry.record->has_plan()) return;
  const std::string relatives = Relatives(entry.record->plan().outline());
  pipeline.Add(
      {"ZADD", relatives, absl::StrCat(absl::ToUnixMillis(absl::Now())), entry.key.ToHex()});
  pipeline.Add({"ZREMRANGEBYRANK", relatives, "0", absl::StrCat(-1 - kMaxRelatives)});
  pipeline.Add({"PEXPIRE", relatives, life});
}

void SharedLayout::Refresh(valkey::Pipeline& pipeline, const KeyedRecord& entry,
                           std::function<void()> lost) const {
  const std::string life = InMilliseconds(time_to_live_);
  pipeline.Add({"PEXPIRE", Entry(entry.key), life}, [lost = std::move(lost)](const Reply& found) {
    if (found.integer == 0) lost();
  });
  if (entry.record->has_plan()) {
    pipeline.Add({"PEXPIRE", Relatives(entry.record->plan().outline()), life});
  }
}

}  // namespace kiln
