#include "server/cache/disk_tier.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "server/cache/seal.h"

namespace kiln {
namespace {

// A new record waits this long, so that its request is answered first and others share its commit.
constexpr absl::Duration kWriteDelay = absl::Milliseconds(5);
// Beyond this the disk is not keeping up, and new records are not stored.
constexpr int64_t kMaxWaitingBytes = 32 << 20;
// A period ends after this long, or once this share of the capacity has been written.
constexpr absl::Duration kPeriodLength = absl::Seconds(10);
constexpr int kPeriodsPerCapacity = 16;

}  // namespace

DiskTier::DiskTier(std::string cache_dir, int64_t capacity_bytes, bool is_guest)
    : cache_dir_(std::move(cache_dir)),
      capacity_bytes_(capacity_bytes),
      reader_(cache_dir_, capacity_bytes) {
  const absl::StatusOr<int64_t> bytes = reader_.Bytes();
  if (Check(bytes.status()) && is_guest) {
    capacity_bytes_ = std::max(capacity_bytes, reader_.NotedCapacity().value_or(0));
  }
  // Whatever keeps this from being written is reported with the first entry.
  if (!is_guest) reader_.NoteCapacity(capacity_bytes).IgnoreError();
  // The last server here may have had a larger cap.
  write_soon_ = bytes.value_or(0) > capacity_bytes_;
  writer_ = std::thread([this] { WriteUntilStopped(); });
}

DiskTier::~DiskTier() {
  mutex_.lock();
  stopping_ = true;
  mutex_.unlock();
  writer_.join();
}

RecordPtr DiskTier::Get(const Key& key) {
  RecordPtr record = Peek(key);
  hits_ += record != nullptr;
  return record;
}

RecordPtr DiskTier::Peek(const Key& key) {
  {
    absl::MutexLock lock(mutex_);
    for (const Updates* updates : {&waiting_, &writing_}) {
      if (const auto found = updates->find(key); found != updates->end()) {
        return found->second.record;
      }
    }
  }
  reader_mutex_.lock();
  const absl::StatusOr<std::optional<std::string>> sealed = reader_.Read(key);
  reader_mutex_.unlock();
  if (!Check(sealed.status()) || !sealed->has_value()) return nullptr;
  RecordPtr record = Unseal(key, **sealed);
  if (record == nullptr) Check(absl::DataLossError("an entry failed verification"));
  return record;
}

void DiskTier::Put(const Key& key, RecordPtr record, int64_t bytes) {
  absl::MutexLock lock(mutex_);
  if (waiting_bytes_ > kMaxWaitingBytes) {
    Check(absl::ResourceExhaustedError("the disk is too slow"));
    return;
  }
  waiting_[key] = {key, std::move(record), /*replace=*/true};
  waiting_bytes_ += bytes;
  period_bytes_ += bytes;
  write_soon_ = true;
}

void DiskTier::MarkUsed(const Key& key, RecordPtr record, int64_t bytes) {
  absl::MutexLock lock(mutex_);
  if (waiting_bytes_ > kMaxWaitingBytes) return;
  if (waiting_.try_emplace(key, Database::Update{key, std::move(record)}).second) {
    waiting_bytes_ += bytes;
    // Marks are in no hurry, except that they keep their records in memory.
    write_soon_ |= waiting_bytes_ > kMaxWaitingBytes / 8;
  }
}

void DiskTier::Flush() {
  absl::MutexLock lock(mutex_);
  write_soon_ |= !waiting_.empty();
  const auto written = [this, last = batches_begun_ + write_soon_]()
                           ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return batches_ended_ >= last; };
  mutex_.Await(absl::Condition(&written));
}

TierStats DiskTier::stats() {
  absl::MutexLock lock(reader_mutex_);
  const auto known = [&](const absl::StatusOr<int64_t>& n) { return Check(n.status()) ? *n : 0; };
  return {"disk",
          known(reader_.Entries()),
          known(reader_.Bytes()),
          capacity_bytes_,
          hits_,
          evictions_,
          damaged_,
          failures_};
}

void DiskTier::WriteUntilStopped() {
  Database database(cache_dir_, capacity_bytes_);
  absl::Time period_end = absl::Now() + kPeriodLength;
  const auto has_work = [this]()
                            ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return stopping_ || write_soon_; };
  for (bool last = false; !last;) {
    mutex_.LockWhenWithDeadline(absl::Condition(&has_work), period_end);
    mutex_.AwaitWithTimeout(absl::Condition(&stopping_), kWriteDelay);
    last = stopping_;
    if (absl::Now() >= period_end || period_bytes_ > capacity_bytes_ / kPeriodsPerCapacity) {
      ++period_;
      period_end = absl::Now() + kPeriodLength;
      period_bytes_ = 0;
    }
    const bool needed = std::exchange(write_soon_, false) || !waiting_.empty();
    batches_begun_ += needed;
    writing_.swap(waiting_);
    waiting_bytes_ = 0;
    mutex_.unlock();
    if (needed) WriteBatch(database);
  }
}

void DiskTier::WriteBatch(Database& database) {
  std::vector<Database::Update> updates;
  mutex_.lock();
  for (const auto& [key, update] : writing_) updates.push_back(update);
  mutex_.unlock();

  absl::StatusOr<int64_t> evicted = database.Write(updates);
  // A damaged file has been deleted, and a new one will take them.
  if (!Check(evicted.status()) && absl::IsDataLoss(evicted.status())) {
    evicted = database.Write(updates);
    Check(evicted.status());
  }
  evictions_ += evicted.value_or(0);
  absl::MutexLock lock(mutex_);
  writing_.clear();
  ++batches_ended_;
}

bool DiskTier::Check(const absl::Status& status) {
  if (status.ok()) return true;
  // Whatever was lost is stored again when it is next used.
  ++period_;
  if (absl::IsDataLoss(status)) {
    ++damaged_;
    LOG_EVERY_N_SEC(WARNING, 60) << "repairing the cache in " << cache_dir_ << ": "
                                 << status.message();
  } else {
    ++failures_;
    LOG_EVERY_N_SEC(WARNING, 60) << "working without the cache in " << cache_dir_ << ": "
                                 << status.message();
  }
  return false;
}

}  // namespace kiln
