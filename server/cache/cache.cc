#include "server/cache/cache.h"

#include <utility>

#include "server/cache/disk_tier.h"
#include "server/cache/memory_tier.h"
#include "server/cache/record.pb.h"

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
    : memory_(std::make_unique<MemoryTier>(options.memory_bytes)),
      disk_(std::make_unique<DiskTier>(options.dir, options.disk_bytes)) {}

Cache::~Cache() = default;

std::vector<RecordPtr> Cache::Get(absl::Span<const Key> keys) {
  std::vector<RecordPtr> records = SearchMemory(keys);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (records[i] != nullptr) continue;
    records[i] = disk_->Get(keys[i]);
    if (records[i] == nullptr) continue;
    const int64_t bytes = Footprint(*records[i]);
    memory_->Put(keys[i], records[i], bytes, disk_->period());
    disk_->MarkUsed(keys[i], records[i], bytes);
  }
  return records;
}

RecordPtr Cache::GetFromMemory(const Key& key) { return SearchMemory({&key, 1})[0]; }

void Cache::Put(const Key& key, RecordPtr record) {
  const int64_t bytes = Footprint(*record);
  memory_->Put(key, record, bytes, disk_->period());
  if (BelongsOnDisk(*record)) disk_->Put(key, std::move(record), bytes);
}

std::vector<KeyedRecord> Cache::Recent(size_t limit) { return memory_->Recent(limit); }

RecordPtr Cache::Peek(const Key& key) {
  RecordPtr record = memory_->Peek(key);
  return record ? record : disk_->Peek(key);
}

std::vector<TierStats> Cache::stats() { return {memory_->stats(), disk_->stats()}; }

std::vector<RecordPtr> Cache::SearchMemory(absl::Span<const Key> keys) {
  std::vector<RecordPtr> records;
  records.reserve(keys.size());
  for (auto& [record, first_use] : memory_->Get(keys, disk_->period())) {
    if (first_use && BelongsOnDisk(*record)) {
      disk_->MarkUsed(keys[records.size()], record, Footprint(*record));
    }
    records.push_back(std::move(record));
  }
  return records;
}

}  // namespace kiln
