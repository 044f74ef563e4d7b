#include "server/observe/kernel_list.h"

#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "server/build_digest.h"
#include "server/cache/inventory.h"
#include "server/cache/record.pb.h"

namespace kiln {
namespace {

using Kernel = KernelList::Kernel;

constexpr absl::Duration kDiskInterval = absl::Minutes(1);
constexpr absl::Duration kDiskTime = absl::Seconds(1);
constexpr size_t kMaxFromDisk = 50'000;

bool IsOurKernel(const RecordPtr& record) {
  return record && record->has_kernel() && record->build() == BuildDigest();
}

Kernel Summarize(const Key& key, const stored::Record& record, absl::Time used) {
  return {key,
          record.kernel().name(),
          record.kernel().target(),
          std::ssize(record.kernel().code()),
          absl::Microseconds(record.compile_micros()),
          absl::FromUnixMicros(record.created_micros()),
          used};
}

}  // namespace

KernelList::Found KernelList::Search(std::string_view query, int limit) {
  const std::vector<std::string_view> words = absl::StrSplit(query, ' ', absl::SkipWhitespace());
  Found found;
  absl::flat_hash_set<Key> seen;
  const auto consider = [&](const Kernel& kernel) {
    if (!seen.insert(kernel.key).second) return;
    const std::string text = absl::StrCat(kernel.name, " ", kernel.target, " ", kernel.key.ToHex());
    const auto is_in_text = [&](auto word) { return absl::StrContainsIgnoreCase(text, word); };
    if (std::ranges::all_of(words, is_in_text) && ++found.matches <= limit) {
      found.kernels.push_back(kernel);
    }
  };
  for (const auto& [key, record] : cache_.Recent(SIZE_MAX)) {
    if (IsOurKernel(record)) consider(Summarize(key, *record, absl::InfiniteFuture()));
  }
  absl::MutexLock lock(mutex_);
  if (absl::Now() > read_at_ + kDiskInterval) ReadDisk();
  std::ranges::for_each(on_disk_, consider);
  found.partial = partial_;
  return found;
}

void KernelList::ReadDisk() {
  read_at_ = absl::Now();
  const absl::Time deadline = read_at_ + kDiskTime;
  std::vector<Kernel> kernels;
  const auto add = [&](const StoredEntry& entry) {
    if (entry.tier == "disk" && IsOurKernel(entry.record)) {
      kernels.push_back(Summarize(entry.key, *entry.record, entry.used));
    }
    const bool enough = kernels.size() == kMaxFromDisk || absl::Now() > deadline;
    return enough ? absl::CancelledError() : absl::OkStatus();
  };
  absl::StatusOr<Inventory> inventory = cache_.OpenInventory(/*without_shared=*/true);
  partial_ = !inventory.ok() || !inventory->Walk("", add).ok();
  std::ranges::sort(kernels, std::greater(), &Kernel::used);
  on_disk_ = std::move(kernels);
}

}  // namespace kiln
