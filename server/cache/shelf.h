#ifndef KILN_SERVER_CACHE_SHELF_H_
#define KILN_SERVER_CACHE_SHELF_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "server/cache/key.h"
#include "server/cache/tier.h"

namespace kiln {

class DiskTier;
class MemoryTier;
class SharedTier;

// One tier's copy of an entry.
struct StoredEntry {
  std::string_view tier;
  Key key;
  // Null if it fails verification.
  RecordPtr record;
  int64_t bytes = 0;
  absl::Time used;
};

// A tier as the cache tools see it. Unlike the tier itself it blocks and reports errors, and it has
// a connection of its own, so that requests do not wait for it. Not thread-safe.
class Shelf {
 public:
  // An error ends the walk.
  using Visitor = absl::FunctionRef<absl::Status(const StoredEntry&)>;

  virtual ~Shelf() = default;

  // Visits each entry whose key starts with these lower-case hexadecimal digits, once.
  virtual absl::Status Walk(std::string_view prefix, Visitor visit) = 0;
  // Programs with this outline, lately used or made: kMaxRelatives at most.
  virtual absl::StatusOr<std::vector<Key>> Relatives(std::string_view outline) = 0;
  // Says how many entries were evicted, or did not fit.
  virtual absl::StatusOr<int64_t> Store(absl::Span<const KeyedRecord> entries) = 0;
  virtual absl::Status Remove(absl::Span<const Key> keys) = 0;
};

// The tier must outlive its shelf.
std::unique_ptr<Shelf> OpenShelf(MemoryTier& tier);
std::unique_ptr<Shelf> OpenShelf(DiskTier& tier);
absl::StatusOr<std::unique_ptr<Shelf>> OpenShelf(SharedTier& tier);

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SHELF_H_
