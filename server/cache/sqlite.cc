#include "server/cache/sqlite.h"

#include <sqlite3.h>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace kiln {
namespace {

// How long to wait for another server's transaction.
constexpr int kBusyTimeoutMs = 2000;

}  // namespace

absl::StatusOr<std::unique_ptr<Sqlite>> Sqlite::Open(const std::string& path, Mode mode) {
  const bool snapshot = mode == Mode::kSnapshot;
  const std::string uri = absl::StrCat(
      "file:", absl::StrReplaceAll(path, {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}, {"/", "%2F"}}),
      snapshot ? "?immutable=1" : "");
  const int access = snapshot ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  std::unique_ptr<Sqlite> sqlite(new Sqlite);
  ABSL_RETURN_IF_ERROR(sqlite->StatusOf(sqlite3_open_v2(
      uri.c_str(), &sqlite->db_, access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr)));
  sqlite3_busy_timeout(sqlite->db_, kBusyTimeoutMs);
  return sqlite;
}

Sqlite::~Sqlite() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(db_);
}

absl::Status Sqlite::Execute(const std::string& script) {
  return StatusOf(sqlite3_exec(db_, script.c_str(), nullptr, nullptr, nullptr));
}

absl::StatusOr<std::vector<std::string>> Sqlite::Cells(const char* sql, Parameters parameters) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    ABSL_RETURN_IF_ERROR(StatusOf(sqlite3_prepare_v2(db_, sql, -1, &statement, nullptr)));
  }
  absl::Cleanup reset = [&] { sqlite3_reset(statement); };
  int position = 0;
  for (const Parameter& parameter : parameters) {
    const auto* blob = std::get_if<std::string_view>(&parameter);
    ABSL_RETURN_IF_ERROR(StatusOf(
        blob ? sqlite3_bind_blob64(statement, ++position, blob->data(), blob->size(), SQLITE_STATIC)
             : sqlite3_bind_int64(statement, ++position, std::get<int64_t>(parameter))));
  }
  std::vector<std::string> cells;
  for (int code; (code = sqlite3_step(statement)) != SQLITE_DONE;) {
    if (code != SQLITE_ROW) return StatusOf(code);
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      const auto* data = static_cast<const char*>(sqlite3_column_blob(statement, i));
      cells.emplace_back(data, data + sqlite3_column_bytes(statement, i));
    }
  }
  return cells;
}

absl::StatusOr<std::optional<std::string>> Sqlite::Bytes(const char* sql, Parameters parameters) {
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> cells, Cells(sql, parameters));
  if (cells.empty()) return std::nullopt;
  return std::move(cells.front());
}

absl::StatusOr<int64_t> Sqlite::Integer(const char* sql) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<std::string> text, Bytes(sql));
  int64_t value = 0;
  if (!text || !absl::SimpleAtoi(*text, &value)) return absl::DataLossError("a number is missing");
  return value;
}

absl::StatusOr<int> Sqlite::Change(const char* sql, Parameters parameters) {
  ABSL_RETURN_IF_ERROR(Bytes(sql, parameters).status());
  return sqlite3_changes(db_);
}

bool Sqlite::HasMoved() const {
  int moved = 0;
  sqlite3_file_control(db_, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

absl::Status Sqlite::StatusOf(int code) const {
  switch (code) {
    case SQLITE_OK:
      return absl::OkStatus();
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    // The statements are fixed and right, so these too mean that the file is not as it was left.
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
      return absl::DataLossError(sqlite3_errmsg(db_));
    default:
      return absl::UnavailableError(sqlite3_errmsg(db_));
  }
}

}  // namespace kiln
