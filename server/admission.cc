#include "server/admission.h"

#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "process/byte_size.h"

namespace kiln {
namespace {

constexpr std::string_view kPushBack = "kiln.v1/push-back";

// Whether a job that holds `held` of the `used` units may take `more`.
bool Fits(int64_t more, int64_t held, int64_t used, int64_t limit) {
  const int64_t left = limit - used - more;
  return left >= 0 && (held == 0 || (held + more) / 2 < left);
}

}  // namespace

absl::Status Admission::Enter(int64_t bytes, Flow flow) {
  absl::MutexLock lock(mutex_);
  const auto known = jobs_.find(flow.job);
  const Usage held = known == jobs_.end() ? Usage() : known->second;
  const bool too_many = !Fits(1, held.graphs, total_.graphs, options_.max_graphs);
  if (too_many ||
      (total_.graphs > 0 && !Fits(bytes, held.bytes, total_.bytes, options_.max_bytes))) {
    ++refused_;
    absl::Status refusal = absl::ResourceExhaustedError(absl::StrCat(
        held.graphs > 0 ? "this job's share of " : "", "the server's compile queue is full (",
        too_many ? absl::StrCat("--max-queue=", options_.max_graphs)
                 : absl::StrCat("--max-queue-size=", FormatByteSize(options_.max_bytes)),
        "); try again later"));
    refusal.SetPayload(kPushBack, absl::Cord());
    return refusal;
  }
  Count(flow, {1, bytes});
  return absl::OkStatus();
}

void Admission::Leave(int64_t bytes, Flow flow) {
  absl::MutexLock lock(mutex_);
  Count(flow, {-1, -bytes});
}

void Admission::Count(Flow flow, Usage change) {
  Usage& held = jobs_[flow.job];
  for (Usage* usage : {&held, &total_}) {
    usage->graphs += change.graphs;
    usage->bytes += change.bytes;
  }
  if (held.graphs == 0) jobs_.erase(flow.job);
}

int64_t Admission::graphs() const {
  absl::MutexLock lock(mutex_);
  return total_.graphs;
}

int64_t Admission::refused() const {
  absl::MutexLock lock(mutex_);
  return refused_;
}

bool IsPushBack(const absl::Status& status) { return status.GetPayload(kPushBack).has_value(); }

}  // namespace kiln
