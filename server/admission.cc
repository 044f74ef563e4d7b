#include "server/admission.h"

#include "absl/strings/str_cat.h"
#include "process/byte_size.h"

namespace kiln {

absl::Status Admission::Enter(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  const bool too_many = graphs_ >= options_.max_graphs;
  if (too_many || (graphs_ > 0 && bytes_ + bytes > options_.max_bytes)) {
    ++refused_;
    return absl::ResourceExhaustedError(absl::StrCat(
        "the server's compile queue is full (",
        too_many ? absl::StrCat("--max-queue=", options_.max_graphs)
                 : absl::StrCat("--max-queue-size=", FormatByteSize(options_.max_bytes)),
        "); try again later"));
  }
  ++graphs_;
  bytes_ += bytes;
  return absl::OkStatus();
}

void Admission::Leave(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  --graphs_;
  bytes_ -= bytes;
}

int64_t Admission::graphs() const {
  absl::MutexLock lock(mutex_);
  return graphs_;
}

int64_t Admission::refused() const {
  absl::MutexLock lock(mutex_);
  return refused_;
}

}  // namespace kiln
