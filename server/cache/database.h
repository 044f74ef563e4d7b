#ifndef KILN_SERVER_CACHE_DATABASE_H_
#define KILN_SERVER_CACHE_DATABASE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

  struct Row {
    Key key;
    absl::Time used;
    std::string sealed;
  };

  Database(const std::filesystem::path& cache_dir, int64_t capacity_bytes);

  // The sealed record, unverified.
  absl::StatusOr<std::optional<std::string>> Read(const Key& key);
  // The row with the least key that does not sort before these bytes.
  absl::StatusOr<std::optional<Row>> ReadFrom(const std::string& bytes);
  // The programs with this outline that were used last.
  absl::StatusOr<std::vector<Key>> Relatives(std::string_view outline);

  // Applies the updates, and evicts down to the capacity. Returns how many went
  // or did not fit.
  absl::StatusOr<int64_t> Write(absl::Span<const Update> updates);
  // Returns how many there were.
  absl::StatusOr<int64_t> Remove(absl::Span<const Key> keys);

  absl::StatusOr<int64_t> Bytes();
  absl::StatusOr<int64_t> Entries();

  // A capacity that the file remembers for other servers, rounded up to whole GiB. At first, 0.
  absl::StatusOr<int64_t> NotedCapacity();
  absl::Status NoteCapacity(int64_t bytes);

 private:
  template <typename T>
  absl::StatusOr<T> Use(absl::FunctionRef<absl::StatusOr<T>()> operation);
  absl::Status Connect();
  absl::Status OpenForWriting();
  void Discard();
  absl::StatusOr<int64_t> Transact(absl::FunctionRef<absl::StatusOr<int64_t>()> changes);
  absl::StatusOr<int64_t> WriteTogether(absl::Span<const Update> updates);
  // False if the record is too large.
  absl::StatusOr<bool> Apply(const Update& update, int64_t now);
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
