#include "server/cache/outbox.h"

#include <sys/eventfd.h>

#include <utility>

#include "absl/log/check.h"
#include "server/cache/record.pb.h"

namespace kiln {
namespace {

// Writes go out unasked once there are this many bytes, and are dropped beyond the second figure.
constexpr int64_t kPromptWriteBytes = 8 << 20;
constexpr int64_t kMaxWriteBytes = 32 << 20;
// Half of what Valkey takes by default.
constexpr int64_t kMaxRecordBytes = 256 << 20;
constexpr size_t kMaxUses = 1 << 16;

}  // namespace

class Lease {
 public:
  Lease(std::shared_ptr<Outbox> outbox, const Key& key, std::shared_ptr<ClaimBatch> batch)
      : outbox_(std::move(outbox)), key_(key), batch_(std::move(batch)) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { outbox_->Release(key_, *batch_); }

 private:
  const std::shared_ptr<Outbox> outbox_;
  const Key key_;
  const std::shared_ptr<ClaimBatch> batch_;
};

Outbox::Outbox(int workers) : workers_(workers), signal_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  PCHECK(signal_.valid());
}

bool Outbox::Post(Lookup lookup) {
  absl::MutexLock lock(mutex_);
  if (!open_) return false;
  mail_.lookups.push_back(std::move(lookup));
  Signal();
  return true;
}

bool Outbox::Post(std::shared_ptr<ClaimBatch> batch) {
  absl::MutexLock lock(mutex_);
  if (!open_) return false;
  mail_.batches.push_back(std::move(batch));
  Signal();
  return true;
}

bool Outbox::PostWrite(KeyedRecord entry) {
  const int64_t bytes = entry.record->ByteSizeLong();
  absl::MutexLock lock(mutex_);
  if (write_bytes_ > kMaxWriteBytes || bytes > kMaxRecordBytes) return false;
  mail_.writes.push_back(std::move(entry));
  write_bytes_ += bytes;
  if (open_ && write_bytes_ > kPromptWriteBytes) Signal();
  return true;
}

void Outbox::PostUse(KeyedRecord entry, bool urgent) {
  absl::MutexLock lock(mutex_);
  if (!open_ || mail_.used.size() >= kMaxUses) return;
  mail_.used.push_back(std::move(entry));
  if (urgent) Signal();
}

void Outbox::PostEndOfLease(const Key& key) {
  absl::MutexLock lock(mutex_);
  mail_.ended_leases.push_back(key);
}

std::shared_ptr<Lease> Outbox::NewLease(const Key& key, std::shared_ptr<ClaimBatch> batch) {
  absl::MutexLock lock(mutex_);
  ++leases_[key];
  ++batch->leases;
  return std::make_shared<Lease>(shared_from_this(), key, std::move(batch));
}

void Outbox::Release(const Key& key, ClaimBatch& batch) {
  absl::MutexLock lock(mutex_);
  const int left = --batch.leases;
  if (--leases_[key] == 0) {
    leases_.erase(key);
    if (open_) mail_.ended_leases.push_back(key);
  }
  // It is time for the batch's next share, or for its last records.
  if (open_ && (left == workers_ || left == 0)) Signal();
}

void Outbox::Open() {
  absl::MutexLock lock(mutex_);
  open_ = true;
}

Outbox::Mail Outbox::Close() {
  absl::MutexLock lock(mutex_);
  open_ = false;
  Mail mail = std::exchange(mail_, {});
  mail_.writes = std::move(mail.writes);
  return mail;
}

Outbox::Mail Outbox::Take(bool anyway, bool renew) {
  absl::MutexLock lock(mutex_);
  if (!urgent_ && !anyway) return {};
  if (eventfd_t count; std::exchange(urgent_, false)) eventfd_read(fd(), &count);
  write_bytes_ = 0;
  Mail mail = std::exchange(mail_, {});
  if (renew) {
    for (const auto& [key, count] : leases_) mail.renewed_leases.push_back(key);
  }
  return mail;
}

void Outbox::Wake() {
  absl::MutexLock lock(mutex_);
  Signal();
}

void Outbox::Signal() {
  if (!std::exchange(urgent_, true)) eventfd_write(fd(), 1);
}

int64_t Outbox::leases() const {
  absl::MutexLock lock(mutex_);
  return leases_.size();
}

}  // namespace kiln
