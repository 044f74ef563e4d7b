#include "server/cache/inventory.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "server/cache/record.pb.h"

namespace kiln {
namespace {

// Others wait while a tier removes entries.
constexpr size_t kKeysPerRemoval = 512;

// Moves the least recently used from `kept` to `going` until the rest fit.
void Shrink(std::vector<StoredEntry>& kept, int64_t max_bytes, std::vector<StoredEntry>& going) {
  std::ranges::sort(kept, std::ranges::greater(), &StoredEntry::used);
  int64_t bytes = 0;
  for (const StoredEntry& entry : kept) {
    bytes += entry.bytes;
    if (bytes > max_bytes) going.push_back(entry);
  }
}

}  // namespace

absl::Status Inventory::Walk(std::string_view prefix, Shelf::Visitor visit) {
  for (const auto& shelf : shelves_) ABSL_RETURN_IF_ERROR(shelf->Walk(prefix, visit));
  return absl::OkStatus();
}

absl::StatusOr<RecordPtr> Inventory::Read(const Key& key) {
  RecordPtr record;
  for (auto shelf = shelves_.begin(); !record && shelf != shelves_.end(); ++shelf) {
    ABSL_RETURN_IF_ERROR((*shelf)->Walk(key.ToHex(), [&](const StoredEntry& entry) {
      record = entry.record;
      return absl::OkStatus();
    }));
  }
  return record;
}

absl::Status Inventory::VisitRelatives(std::string_view outline,
                                       absl::FunctionRef<void(const KeyedRecord&)> visit) {
  absl::flat_hash_set<Key> seen;
  for (const auto& shelf : shelves_) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Key> keys, shelf->Relatives(outline));
    for (const Key& key : keys) {
      if (!seen.insert(key).second) continue;
      ABSL_ASSIGN_OR_RETURN(const RecordPtr record, Read(key));
      // The lists are not signed.
      if (record && record->plan().outline() == outline) visit({key, record});
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Inventory::Store(absl::Span<const KeyedRecord> entries) {
  int64_t evicted = 0;
  for (const auto& shelf : shelves_) {
    ABSL_ASSIGN_OR_RETURN(const int64_t count, shelf->Store(entries));
    evicted += count;
  }
  return evicted;
}

absl::StatusOr<Inventory::Removed> Inventory::Prune(
    absl::FunctionRef<absl::StatusOr<bool>(const StoredEntry&)> doomed,
    std::optional<int64_t> max_bytes, bool dry_run) {
  Shelf& memory = *shelves_.front();
  absl::flat_hash_set<Key> distinct;
  int64_t bytes = 0;
  for (const auto& shelf : shelves_) {
    std::vector<StoredEntry> kept, going;
    ABSL_RETURN_IF_ERROR(shelf->Walk("", [&](const StoredEntry& entry) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const bool goes, doomed(entry));
      if (goes || max_bytes) (goes ? going : kept).emplace_back(entry).record = nullptr;
      return absl::OkStatus();
    }));
    if (max_bytes && shelf.get() != &memory) Shrink(kept, *max_bytes, going);

    std::vector<Key> keys;
    for (const StoredEntry& entry : going) {
      keys.push_back(entry.key);
      if (shelf.get() != &memory) bytes += entry.bytes;
    }
    distinct.insert(keys.begin(), keys.end());
    for (size_t first = 0; !dry_run && first < keys.size(); first += kKeysPerRemoval) {
      const auto part = absl::MakeConstSpan(keys).subspan(first, kKeysPerRemoval);
      // A copy in memory would be stored again at its next use.
      ABSL_RETURN_IF_ERROR(memory.Remove(part));
      ABSL_RETURN_IF_ERROR(shelf->Remove(part));
    }
  }
  return Removed{std::ssize(distinct), bytes};
}

}  // namespace kiln
