#ifndef KILN_SERVER_CACHE_DATABASE_H_
#define KILN_SERVER_CACHE_DATABASE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "server/cache/key.h"
#include "server/cache/sqlite.h"
#include "server/cache/tier.h"

namespace kiln {

// One connection to the cache's file, which any number of threads and processes may each have. It
// connects when first used and again after any trouble. A damaged file is deleted, and the call
// that found it returns DataLoss. Not thread-safe.
class Database {
 public:
  struct Update {
    Key key;
    RecordPtr record;
    // If false, a stored copy is only marked as used.
    bool replace = false;
  };

  Database(const std::filesystem::path& cache_dir, int64_t capacity_bytes);

  // The sealed record, unverified.
  absl::StatusOr<std::optional<std::string>> Read(const Key& key);
  // Applies the updates in one transaction, and evicts down to the capacity. Returns how many went.
  absl::StatusOr<int64_t> Write(absl::Span<const Update> updates);

  absl::StatusOr<int64_t> Bytes();
  absl::StatusOr<int64_t> Entries();

 private:
  template <typename T>
  absl::StatusOr<T> Use(absl::FunctionRef<absl::StatusOr<T>()> operation);
  absl::Status Connect();
  absl::Status OpenForWriting();
  void Discard();
  absl::Status Apply(const Update& update, int64_t now);
  absl::StatusOr<int64_t> Evict();

  const std::filesystem::path folder_;
  const std::string file_;
  // The capacity is divided between the write-ahead log and the file itself.
  const int64_t log_bytes_;
  const int64_t file_bytes_;

  std::unique_ptr<Sqlite> sqlite_;
  // Why there is no connection, or only a snapshot, and when to try for a better one.
  absl::Status trouble_;
  absl::Time reconnect_at_ = absl::InfinitePast();
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_DATABASE_H_
