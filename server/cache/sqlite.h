#ifndef KILN_SERVER_CACHE_SQLITE_H_
#define KILN_SERVER_CACHE_SQLITE_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace kiln {

// One SQLite connection. Errors that mean a damaged file are DataLoss. Not thread-safe.
class Sqlite {
 public:
  // An integer or a blob.
  using Parameter = std::variant<int64_t, std::string_view>;
  using Parameters = std::initializer_list<Parameter>;

  enum class Mode : uint8_t {
    kReadWrite,
    // Takes no lock and writes nothing, so it may see a half-written file.
    kSnapshot,
  };

  static absl::StatusOr<std::unique_ptr<Sqlite>> Open(const std::string& path, Mode mode);
  ~Sqlite();

  // Runs any number of statements.
  absl::Status Execute(const std::string& script);

  // These run one statement, which must be a literal: it is prepared once and found by its address.
  // Each column of each row.
  absl::StatusOr<std::vector<std::string>> Cells(const char* sql, Parameters parameters = {});
  // The first of them, if there is one.
  absl::StatusOr<std::optional<std::string>> Bytes(const char* sql, Parameters parameters = {});
  absl::StatusOr<int64_t> Integer(const char* sql);
  // The number of rows changed.
  absl::StatusOr<int> Change(const char* sql, Parameters parameters = {});

  // Whether the file has been deleted or replaced since it was opened.
  bool HasMoved() const;

 private:
  Sqlite() = default;
  absl::Status StatusOf(int code) const;

  sqlite3* db_ = nullptr;
  absl::flat_hash_map<const void*, sqlite3_stmt*> statements_;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SQLITE_H_
