// SQLite's own locks order transactions. A lock on the folder orders opening the file against
// deleting it, so that no connection pairs a new file with an old log.

#include "server/cache/database.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "process/file_descriptor.h"
#include "server/cache/record.pb.h"
#include "server/cache/seal.h"

namespace kiln {
namespace {

constexpr absl::Duration kReconnectInterval = absl::Milliseconds(500);
constexpr absl::Duration kFolderLockTimeout = absl::Seconds(2);
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kGibibyte = 1 << 30;
constexpr int64_t kMaxLogBytes = 4 << 20;
// Roughly what a small record, its indices and the eviction that makes room for it add to the log.
constexpr int64_t kLogBytesPerUpdate = 8 * kPageBytes;

// `used` comes before the record, so that marking a use rewrites only the row's first page.
constexpr char kSchema[] = R"sql(
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    BEGIN IMMEDIATE;
    CREATE TABLE entries (
        key BLOB NOT NULL UNIQUE, used INTEGER NOT NULL, outline BLOB, sealed BLOB NOT NULL);
    CREATE INDEX programs_by_outline ON entries (outline) WHERE outline IS NOT NULL;
    CREATE INDEX entries_by_use ON entries (used);
    COMMIT;)sql";

constexpr char kCountBytes[] =
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size";

// Whoever can write to the folder chooses the code that clients run, so it must be ours alone.
absl::StatusOr<FileDescriptor> OpenPrivateFolder(const std::filesystem::path& path) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path().parent_path(), ignored);
  mkdir(path.parent_path().c_str(), 0700);
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    return absl::ErrnoToStatus(errno, "cannot create the folder");
  }
  FileDescriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat info;
  if (!folder.valid() || fstat(folder.get(), &info) != 0) {
    return absl::ErrnoToStatus(errno, "cannot open the folder");
  }
  if (info.st_uid != geteuid()) {
    return absl::PermissionDeniedError("the folder belongs to another user");
  }
  if ((info.st_mode & 077) != 0) fchmod(folder.get(), info.st_mode & 0700);
  return folder;
}

// The lock lasts as long as the descriptor. Its holder may be stopped, so the wait is bounded.
absl::StatusOr<FileDescriptor> LockFolder(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(FileDescriptor folder, OpenPrivateFolder(path));
  const absl::Time deadline = absl::Now() + kFolderLockTimeout;
  while (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || absl::Now() > deadline) {
      return absl::ErrnoToStatus(errno, "cannot lock the folder");
    }
    absl::SleepFor(absl::Milliseconds(1));
  }
  return folder;
}

}  // namespace

Database::Database(const std::filesystem::path& cache_dir, int64_t capacity_bytes)
    : folder_(cache_dir / kFormatVersion),
      file_(folder_ / "cache.db"),
      log_bytes_(std::clamp(capacity_bytes / 8, kPageBytes, kMaxLogBytes)),
      file_bytes_(capacity_bytes - 2 * log_bytes_) {}

template <typename T>
absl::StatusOr<T> Database::Use(absl::FunctionRef<absl::StatusOr<T>()> operation) {
  if (absl::Now() >= reconnect_at_ || (sqlite_ && sqlite_->HasMoved())) {
    trouble_ = Connect();
    reconnect_at_ = trouble_.ok() ? absl::InfiniteFuture() : absl::Now() + kReconnectInterval;
  }
  absl::StatusOr<T> result = sqlite_ && !absl::IsDataLoss(trouble_) ? operation() : trouble_;
  if (result.ok() || !sqlite_) return result;
  if (absl::IsDataLoss(result.status())) Discard();
  // This also rolls back.
  sqlite_.reset();
  reconnect_at_ = absl::InfinitePast();
  return result;
}

absl::Status Database::Connect() {
  sqlite_.reset();
  ABSL_ASSIGN_OR_RETURN(const FileDescriptor lock, LockFolder(folder_));
  const absl::Status status = OpenForWriting();
  if (!status.ok() && !absl::IsDataLoss(status)) {
    // A full or read-only disk has no room for the log's index, but what it holds is still good.
    sqlite_.reset();
    sqlite_ = Sqlite::Open(file_, Sqlite::Mode::kSnapshot).value_or(nullptr);
    if (sqlite_ && !sqlite_->Bytes("SELECT 1 FROM entries LIMIT 1").ok()) sqlite_.reset();
  }
  return status;
}

absl::Status Database::OpenForWriting() {
  ABSL_ASSIGN_OR_RETURN(sqlite_, Sqlite::Open(file_, Sqlite::Mode::kReadWrite));
  // Nothing waits for the disk: whatever a power cut tears is found by verification.
  ABSL_RETURN_IF_ERROR(sqlite_->Execute(
      absl::StrFormat("PRAGMA synchronous = OFF; PRAGMA cell_size_check = ON;"
                      "PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d;",
                      log_bytes_ / kPageBytes / 2 + 1, log_bytes_)));
  ABSL_ASSIGN_OR_RETURN(const int64_t tables,
                        sqlite_->Integer("SELECT count(*) FROM sqlite_schema"));
  return tables == 0 ? sqlite_->Execute(kSchema) : absl::OkStatus();
}

void Database::Discard() {
  // A snapshot may only have seen another server's write half done.
  if (!trouble_.ok() && !absl::IsDataLoss(trouble_)) return;
  const absl::StatusOr<FileDescriptor> lock = LockFolder(folder_);
  if (!lock.ok() || sqlite_->HasMoved()) return;
  for (const char* suffix : {"", "-wal", "-shm"}) unlink(absl::StrCat(file_, suffix).c_str());
}

absl::StatusOr<std::optional<std::string>> Database::Read(const Key& key) {
  return Use<std::optional<std::string>>(
      [&] { return sqlite_->Bytes("SELECT sealed FROM entries WHERE key = ?", {key.bytes()}); });
}

absl::StatusOr<std::optional<Database::Row>> Database::ReadFrom(const std::string& bytes) {
  return Use<std::optional<Row>>([&]() -> absl::StatusOr<std::optional<Row>> {
    ABSL_ASSIGN_OR_RETURN(
        std::vector<std::string> cells,
        sqlite_->Cells("SELECT key, used, sealed FROM entries WHERE key >= ? ORDER BY key LIMIT 1",
                       {bytes}));
    if (cells.empty()) return std::nullopt;
    int64_t used = 0;
    if (cells[0].size() != Key::kSize || cells[0] < bytes || !absl::SimpleAtoi(cells[1], &used)) {
      return absl::DataLossError("a row is malformed");
    }
    return Row{Key::FromBytes(cells[0]), absl::FromUnixMicros(used), std::move(cells[2])};
  });
}

absl::StatusOr<std::vector<Key>> Database::Relatives(std::string_view outline) {
  return Use<std::vector<Key>>([&]() -> absl::StatusOr<std::vector<Key>> {
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<std::string> cells,
        sqlite_->Cells("SELECT key FROM entries WHERE outline = ? ORDER BY used DESC LIMIT ?",
                       {outline, kMaxRelatives}));
    std::vector<Key> keys;
    for (const std::string& cell : cells) {
      if (cell.size() == Key::kSize) keys.push_back(Key::FromBytes(cell));
    }
    return keys;
  });
}

absl::StatusOr<int64_t> Database::Transact(absl::FunctionRef<absl::StatusOr<int64_t>()> changes) {
  return Use<int64_t>([&]() -> absl::StatusOr<int64_t> {
    ABSL_RETURN_IF_ERROR(trouble_);
    ABSL_RETURN_IF_ERROR(sqlite_->Execute("BEGIN IMMEDIATE"));
    ABSL_ASSIGN_OR_RETURN(const int64_t count, changes());
    ABSL_RETURN_IF_ERROR(sqlite_->Execute("COMMIT"));
    return count;
  });
}

absl::StatusOr<int64_t> Database::Write(absl::Span<const Update> updates) {
  // The log is emptied only between transactions, so a long one would take it past its share.
  const size_t step = std::max<int64_t>(log_bytes_ / kLogBytesPerUpdate, 1);
  int64_t gone = 0;
  do {
    ABSL_ASSIGN_OR_RETURN(const int64_t count, WriteTogether(updates.subspan(0, step)));
    gone += count;
    updates.remove_prefix(std::min(step, updates.size()));
  } while (!updates.empty());
  return gone;
}

absl::StatusOr<int64_t> Database::WriteTogether(absl::Span<const Update> updates) {
  return Transact([&]() -> absl::StatusOr<int64_t> {
    const int64_t now = absl::ToUnixMicros(absl::Now());
    int64_t too_large = 0;
    for (const Update& update : updates) {
      ABSL_ASSIGN_OR_RETURN(const bool fits, Apply(update, now));
      too_large += !fits;
    }
    ABSL_ASSIGN_OR_RETURN(const int64_t evicted, Evict());
    return evicted + too_large;
  });
}

absl::StatusOr<int64_t> Database::Remove(absl::Span<const Key> keys) {
  return Transact([&]() -> absl::StatusOr<int64_t> {
    int64_t removed = 0;
    for (const Key& key : keys) {
      ABSL_ASSIGN_OR_RETURN(const int rows,
                            sqlite_->Change("DELETE FROM entries WHERE key = ?", {key.bytes()}));
      removed += rows;
    }
    return removed;
  });
}

absl::StatusOr<bool> Database::Apply(const Update& update, int64_t now) {
  const std::string_view key = update.key.bytes();
  if (!update.replace) {
    ABSL_ASSIGN_OR_RETURN(const int marked,
                          sqlite_->Change("UPDATE entries SET used = ? WHERE key = ?", {now, key}));
    if (marked > 0) return true;
  }
  const std::string sealed = Seal(update.key, *update.record);
  // It would push out everything else, and then go itself.
  if (std::ssize(sealed) > file_bytes_) return false;
  ABSL_RETURN_IF_ERROR(sqlite_
                           ->Change("REPLACE INTO entries VALUES (?, ?, nullif(?, x''), ?)",
                                    {key, now, update.record->plan().outline(), sealed})
                           .status());
  return true;
}

absl::StatusOr<int64_t> Database::Evict() {
  for (int64_t evicted = 0;; ++evicted) {
    ABSL_ASSIGN_OR_RETURN(const int64_t bytes, sqlite_->Integer(kCountBytes));
    if (bytes <= file_bytes_) return evicted;
    ABSL_ASSIGN_OR_RETURN(const int deleted,
                          sqlite_->Change("DELETE FROM entries WHERE rowid = "
                                          "(SELECT rowid FROM entries ORDER BY used LIMIT 1)"));
    if (deleted == 0) return evicted;
  }
}

absl::StatusOr<int64_t> Database::Bytes() {
  return Use<int64_t>([&] { return sqlite_->Integer(kCountBytes); });
}

absl::StatusOr<int64_t> Database::Entries() {
  return Use<int64_t>([&] { return sqlite_->Integer("SELECT count(*) FROM entries"); });
}

absl::StatusOr<int64_t> Database::NotedCapacity() {
  ABSL_ASSIGN_OR_RETURN(const int64_t gibibytes,
                        Use<int64_t>([&] { return sqlite_->Integer("PRAGMA user_version"); }));
  return gibibytes * kGibibyte;
}

absl::Status Database::NoteCapacity(int64_t bytes) {
  const int64_t gibibytes = std::min<int64_t>((bytes - 1) / kGibibyte + 1, INT32_MAX);
  ABSL_ASSIGN_OR_RETURN(const int64_t noted, NotedCapacity());
  if (noted == gibibytes * kGibibyte) return absl::OkStatus();
  const auto note = [&]() -> absl::StatusOr<int64_t> {
    ABSL_RETURN_IF_ERROR(sqlite_->Execute(absl::StrCat("PRAGMA user_version = ", gibibytes)));
    return 0;
  };
  return Transact(note).status();
}

}  // namespace kiln
