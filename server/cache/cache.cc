#include "server/cache/cache.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "server/cache/disk_tier.h"
#include "server/cache/memory_tier.h"
#include "server/cache/record.pb.h"
#include "server/cache/seal.h"

namespace kiln {
namespace {

bool BelongsOnDisk(const stored::Record& record) {
  return !record.has_alias() && !record.has_failure();
}

// Roughly the memory that a cached record takes.
int64_t Footprint(const stored::Record& record) {
  constexpr int64_t kBytesPerMessage = 384;
  return record.ByteSizeLong() + kBytesPerMessage * (1 + record.plan().kernels_size());
}

}  // namespace

Cache::Cache(const Options& options)
    : options_(options),
      memory_(std::make_unique<MemoryTier>(options.memory_bytes)),
      disk_(std::make_unique<DiskTier>(options.dir, options.disk_bytes, options.is_guest)) {
  if (!options.shared) return;
  if (absl::StatusOr<SigningKey> signer = signing_key(); signer.ok()) {
    shared_ = std::make_unique<SharedTier>(*options.shared, *std::move(signer));
  } else {
    LOG(WARNING) << "working without the shared cache: " << signer.status().message();
  }
}

Cache::~Cache() = default;

std::vector<RecordPtr> Cache::Get(absl::Span<const Key> keys) {
  std::vector<RecordPtr> records = SearchMemory(keys);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (records[i] != nullptr) continue;
    records[i] = disk_->Get(keys[i]);
    if (records[i] == nullptr) continue;
    const int64_t bytes = Footprint(*records[i]);
    memory_->Put(keys[i], records[i], bytes, period());
    MarkUsed(keys[i], records[i], bytes);
  }
  return records;
}

RecordPtr Cache::GetFromMemory(const Key& key) { return SearchMemory({&key, 1})[0]; }

Task<std::vector<RecordPtr>> Cache::Fetch(std::vector<Key> keys) {
  std::vector<RecordPtr> records = Get(keys);
  std::vector<Key> missing;
  for (size_t i = 0; shared_ && i < keys.size(); ++i) {
    if (records[i] == nullptr) missing.push_back(keys[i]);
  }
  if (missing.empty()) co_return records;

  const Task<std::vector<RecordPtr>> lookup = shared_->Get(std::move(missing));
  auto next = (co_await lookup).begin();
  for (size_t i = 0; i < keys.size(); ++i) {
    if (records[i] != nullptr) continue;
    records[i] = *next++;
    // One answer may serve many requests.
    if (records[i] && !memory_->Peek(keys[i])) PutLocally(keys[i], records[i]);
  }
  co_return records;
}

void Cache::Put(const Key& key, RecordPtr record) {
  if (shared_ && IsPortable(*record)) shared_->Put(key, record);
  PutLocally(key, std::move(record));
}

void Cache::PutLocally(const Key& key, RecordPtr record) {
  const int64_t bytes = Footprint(*record);
  memory_->Put(key, record, bytes, period());
  if (BelongsOnDisk(*record)) disk_->Put(key, std::move(record), bytes);
}

absl::StatusOr<Inventory> Cache::OpenInventory(bool without_shared) {
  std::vector<std::unique_ptr<Shelf>> shelves;
  shelves.push_back(OpenShelf(*memory_));
  shelves.push_back(OpenShelf(*disk_));
  if (shared_ && !without_shared) {
    ABSL_ASSIGN_OR_RETURN(shelves.emplace_back(), OpenShelf(*shared_));
  }
  return Inventory(std::move(shelves));
}

absl::StatusOr<SigningKey> Cache::signing_key() const {
  return options_.signing_key ? *options_.signing_key : SigningKey::OfUser();
}

std::vector<KeyedRecord> Cache::Recent(size_t limit) { return memory_->Recent(limit); }

RecordPtr Cache::Peek(const Key& key) {
  RecordPtr record = memory_->Peek(key);
  return record ? record : disk_->Peek(key);
}

std::vector<TierStats> Cache::stats() {
  std::vector<TierStats> tiers = {memory_->stats(), disk_->stats()};
  if (const std::optional<TierStats> shared = shared_stats()) tiers.push_back(*shared);
  return tiers;
}

std::optional<TierStats> Cache::shared_stats() const {
  if (!options_.shared) return std::nullopt;
  return shared_ ? shared_->stats() : TierStats{.name = "shared"};
}

int64_t Cache::period() const { return disk_->period() + (shared_ ? shared_->epoch() : 0); }

void Cache::MarkUsed(const Key& key, const RecordPtr& record, int64_t bytes) {
  disk_->MarkUsed(key, record, bytes);
  if (shared_ && IsPortable(*record)) shared_->MarkUsed(key, record);
}

std::vector<RecordPtr> Cache::SearchMemory(absl::Span<const Key> keys) {
  std::vector<RecordPtr> records;
  records.reserve(keys.size());
  for (auto& [record, first_use] : memory_->Get(keys, period())) {
    if (first_use && BelongsOnDisk(*record)) {
      MarkUsed(keys[records.size()], record, Footprint(*record));
    }
    records.push_back(std::move(record));
  }
  return records;
}

}  // namespace kiln
