#ifndef KILN_SERVER_CACHE_INVENTORY_H_
#define KILN_SERVER_CACHE_INVENTORY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/cache/key.h"
#include "server/cache/shelf.h"
#include "server/cache/tier.h"

namespace kiln {

// All tiers together, for the cache tools. It holds few records at a time, and nothing that it does
// counts as a use. Its calls block. Not thread-safe.
class Inventory {
 public:
  struct Removed {
    // Distinct keys, and the bytes of their copies outside memory.
    int64_t entries = 0;
    int64_t bytes = 0;
  };

  // Memory's shelf comes first.
  explicit Inventory(std::vector<std::unique_ptr<Shelf>> shelves) : shelves_(std::move(shelves)) {}

  // As Shelf::Walk, for one tier after another.
  absl::Status Walk(std::string_view prefix, Shelf::Visitor visit);
  // The first sound copy, or null.
  absl::StatusOr<RecordPtr> Read(const Key& key);
  // Visits each program with this outline that a tier remembers, once.
  absl::Status VisitRelatives(std::string_view outline,
                              absl::FunctionRef<void(const KeyedRecord&)> visit);

  // Says how many entries the disk evicted, or could not fit.
  absl::StatusOr<int64_t> Store(absl::Span<const KeyedRecord> entries);

  // Removes the copies that are `doomed`, and then from each tier the least recently used, until
  // the rest take `max_bytes` at most.
  absl::StatusOr<Removed> Prune(absl::FunctionRef<absl::StatusOr<bool>(const StoredEntry&)> doomed,
                                std::optional<int64_t> max_bytes, bool dry_run);

 private:
  std::vector<std::unique_ptr<Shelf>> shelves_;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_INVENTORY_H_
