#include "server/cache/shelf.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "server/cache/database.h"
#include "server/cache/disk_tier.h"
#include "server/cache/memory_tier.h"
#include "server/cache/record.pb.h"
#include "server/cache/seal.h"
#include "server/cache/shared_tier.h"

namespace kiln {
namespace {

absl::Status At(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  // Unavailable would say that the server itself is gone.
  return absl::FailedPreconditionError(absl::StrCat(place, ": ", status.message()));
}

class MemoryShelf final : public Shelf {
 public:
  explicit MemoryShelf(MemoryTier& tier) : tier_(tier) {}

  absl::Status Walk(std::string_view prefix, Visitor visit) override {
    const std::optional<Key> whole = Key::FromHex(prefix);
    for (const auto& [key, record] :
         whole ? std::vector<KeyedRecord>{{*whole, tier_.Peek(*whole)}} : tier_.Recent(SIZE_MAX)) {
      if (!record || record->has_alias() || !key.ToHex().starts_with(prefix)) continue;
      const int64_t bytes = record->ByteSizeLong();
      ABSL_RETURN_IF_ERROR(visit({"memory", key, record, bytes, absl::Now()}));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Key>> Relatives(std::string_view outline) override {
    std::vector<Key> keys;
    for (const auto& [key, record] : tier_.Recent(SIZE_MAX)) {
      if (record->plan().outline() == outline && keys.size() < kMaxRelatives) keys.push_back(key);
    }
    return keys;
  }

  // Memory is for what requests use.
  absl::StatusOr<int64_t> Store(absl::Span<const KeyedRecord> entries) override { return 0; }

  absl::Status Remove(absl::Span<const Key> keys) override {
    for (const Key& key : keys) tier_.Remove(key);
    return absl::OkStatus();
  }

 private:
  MemoryTier& tier_;
};

class DiskShelf final : public Shelf {
 public:
  explicit DiskShelf(const DiskTier& tier)
      : place_("the cache in " + tier.cache_dir()),
        database_(tier.cache_dir(), tier.capacity_bytes()) {}

  absl::Status Walk(std::string_view prefix, Visitor visit) override {
    std::string from;
    if (!absl::HexStringToBytes(absl::StrCat(prefix, prefix.size() % 2 ? "0" : ""), &from)) {
      return absl::OkStatus();
    }
    while (true) {
      const absl::StatusOr<std::optional<Database::Row>> next = database_.ReadFrom(from);
      ABSL_RETURN_IF_ERROR(At(place_, next.status()));
      if (!next->has_value() || !(*next)->key.ToHex().starts_with(prefix)) return absl::OkStatus();
      const auto& [key, used, sealed] = **next;
      ABSL_RETURN_IF_ERROR(visit({"disk", key, Unseal(key, sealed), std::ssize(sealed), used}));
      from = std::string(key.bytes()) + '\0';
    }
  }

  absl::StatusOr<std::vector<Key>> Relatives(std::string_view outline) override {
    absl::StatusOr<std::vector<Key>> keys = database_.Relatives(outline);
    return keys.ok() ? keys : At(place_, keys.status());
  }

  absl::StatusOr<int64_t> Store(absl::Span<const KeyedRecord> entries) override {
    std::vector<Database::Update> updates;
    for (const auto& [key, record] : entries) updates.push_back({key, record, /*replace=*/true});
    const absl::StatusOr<int64_t> evicted = database_.Write(updates);
    return evicted.ok() ? evicted : At(place_, evicted.status());
  }

  absl::Status Remove(absl::Span<const Key> keys) override {
    return At(place_, database_.Remove(keys).status());
  }

 private:
  const std::string place_;
  Database database_;
};

class SharedShelf final : public Shelf {
 public:
  SharedShelf(const SharedLayout& layout, std::string place,
              std::unique_ptr<valkey::Connection> connection)
      : layout_(layout), place_(std::move(place)), connection_(std::move(connection)) {}

  absl::Status Walk(std::string_view prefix, Visitor visit) override {
    if (const std::optional<Key> whole = Key::FromHex(prefix)) return Visit({*whole}, visit);
    const std::string pattern = absl::StrCat(layout_.EntryPrefix(), prefix, "*");
    // A scan may give a name twice.
    absl::flat_hash_set<Key> seen;
    std::string cursor = "0";
    do {
      ABSL_ASSIGN_OR_RETURN(const valkey::Reply page,
                            Ask({"SCAN", cursor, "MATCH", pattern, "COUNT", "128"}));
      cursor = page[0].text;
      if (cursor.empty()) return At(place_, absl::UnavailableError("it refuses SCAN"));
      std::vector<Key> keys = KeysIn(page[1]);
      std::erase_if(keys, [&](const Key& key) { return !seen.insert(key).second; });
      ABSL_RETURN_IF_ERROR(Visit(keys, visit));
    } while (cursor != "0");
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Key>> Relatives(std::string_view outline) override {
    ABSL_ASSIGN_OR_RETURN(const valkey::Reply list, Ask({"ZRANGE", layout_.Relatives(outline),
                                                         absl::StrCat(-kMaxRelatives), "-1"}));
    // A damaged list is an empty one.
    return KeysIn(list);
  }

  absl::StatusOr<int64_t> Store(absl::Span<const KeyedRecord> entries) override {
    valkey::Pipeline pipeline;
    for (const KeyedRecord& entry : entries) layout_.Store(pipeline, entry);
    ABSL_RETURN_IF_ERROR(Run(pipeline));
    return 0;
  }

  absl::Status Remove(absl::Span<const Key> keys) override {
    valkey::Pipeline pipeline;
    for (const Key& key : keys) pipeline.Add({"DEL", layout_.Entry(key)});
    return Run(pipeline);
  }

 private:
  absl::Status Run(valkey::Pipeline& pipeline) {
    const absl::Status status = connection_->Run(pipeline);
    return At(place_, status.ok() ? pipeline.refusal() : status);
  }

  absl::StatusOr<valkey::Reply> Ask(absl::Span<const std::string_view> words) {
    valkey::Reply answer;
    valkey::Pipeline pipeline;
    pipeline.Add(words, [&](const valkey::Reply& reply) { answer = reply; });
    ABSL_RETURN_IF_ERROR(Run(pipeline));
    return answer;
  }

  std::vector<Key> KeysIn(const valkey::Reply& list) const {
    std::vector<Key> keys;
    for (const valkey::Reply& name : list.items) {
      const auto key = Key::FromHex(absl::StripPrefix(name.text, layout_.EntryPrefix()));
      if (key) keys.push_back(*key);
    }
    return keys;
  }

  absl::Status Visit(absl::Span<const Key> keys, Visitor visit) {
    std::vector<std::optional<StoredEntry>> entries(keys.size());
    valkey::Pipeline pipeline;
    layout_.Fetch(pipeline, keys, [&](size_t i, const SharedLayout::Fetched& entry) {
      if (entry.record || entry.rejected)
        entries[i] = {"shared", keys[i], entry.record, entry.bytes};
    });
    for (size_t i = 0; i < keys.size(); ++i) {
      // Each use gives an entry its whole time to live again.
      pipeline.Add({"PTTL", layout_.Entry(keys[i])}, [&, i](const valkey::Reply& left) {
        const absl::Duration idle = layout_.time_to_live() - absl::Milliseconds(left.integer);
        if (entries[i]) entries[i]->used = absl::Now() - std::max(idle, absl::ZeroDuration());
      });
    }
    ABSL_RETURN_IF_ERROR(Run(pipeline));
    for (const std::optional<StoredEntry>& entry : entries) {
      if (entry) ABSL_RETURN_IF_ERROR(visit(*entry));
    }
    return absl::OkStatus();
  }

  const SharedLayout& layout_;
  const std::string place_;
  const std::unique_ptr<valkey::Connection> connection_;
};

}  // namespace

std::unique_ptr<Shelf> OpenShelf(MemoryTier& tier) { return std::make_unique<MemoryShelf>(tier); }

std::unique_ptr<Shelf> OpenShelf(DiskTier& tier) {
  tier.Flush();
  return std::make_unique<DiskShelf>(tier);
}

absl::StatusOr<std::unique_ptr<Shelf>> OpenShelf(SharedTier& tier) {
  tier.Flush().Wait();
  valkey::Connection::Options options = tier.options().store;
  // A tool has no other way to get its answer, so it waits longer than a request would.
  options.timeout = std::max(options.timeout, absl::Seconds(5));
  std::string place = "the shared cache at " + options.address.ToString();
  auto connection = valkey::Connection::Open(options);
  ABSL_RETURN_IF_ERROR(At(place + ", which --local leaves out", connection.status()));
  return std::make_unique<SharedShelf>(tier.layout(), std::move(place), *std::move(connection));
}

}  // namespace kiln
