#include "bundle/sqlite.hpp"

#include <sqlite3.h>

#include <algorithm>

namespace sf {
namespace {

constexpr int longest_value = 16 * MiB;

}  // namespace

Rows::~Rows() {
  sqlite3_reset(statement_);
}

bool Rows::next() {
  const int result = sqlite3_step(statement_);
  database_.check_reads();
  if (result != SQLITE_ROW && result != SQLITE_DONE) database_.fail();
  return result == SQLITE_ROW;
}

int64_t Rows::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Rows::bytes(int column) const {
  sqlite3_value* value = sqlite3_column_value(statement_, column);
  const void* data = sqlite3_value_blob(value);
  return {data == nullptr ? "" : static_cast<const char*>(data),
          data == nullptr ? 0 : static_cast<size_t>(sqlite3_value_bytes(value))};
}

bool Rows::is_integer(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_INTEGER;
}

void Rows::bind(int index, int64_t value) {
  sqlite3_bind_int64(statement_, index, value);
}
void Rows::bind(int index, std::nullopt_t) {
  sqlite3_bind_null(statement_, index);
}

// A null pointer would bind NULL instead of an empty string.
void Rows::bind(int index, std::string_view text) {
  if (sqlite3_bind_text64(statement_, index, text.empty() ? "" : text.data(), text.size(), SQLITE_STATIC,
                          SQLITE_UTF8) != SQLITE_OK) {
    database_.fail();
  }
}

void Rows::bind(int index, Blob blob) {
  if (sqlite3_bind_blob64(statement_, index, blob.bytes.empty() ? "" : blob.bytes.data(), blob.bytes.size(),
                          SQLITE_STATIC) != SQLITE_OK) {
    database_.fail();
  }
}

Database::Database(const std::string& path, Disk& disk)
    : path_{path},
      name_{path.empty() ? concat("temporary database in ", temporary_directory()) : path},
      files_{disk, nullptr} {
  connect();
}

Database::Database(SharedFile& file)
    : path_{"shared"}, name_{file.path()}, shared_{&file}, files_{Disk::real(), &file} {}

void Database::connect() {
  // With "./" in front, SQLite takes neither "file:x" nor ":memory:" for anything but a file.
  const std::string plain = path_.empty() || path_.starts_with('/') ? path_ : concat("./", path_);
  sqlite3* opened = nullptr;
  if (sqlite3_open_v2(plain.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, files_.name()) !=
      SQLITE_OK) {
    const int code = sqlite3_system_errno(opened);
    sqlite3_close(opened);
    throw IoError{"open", name_, code != 0 ? code : ENAMETOOLONG};
  }
  close();
  connection_ = opened;
  sqlite3_extended_result_codes(connection_, 1);

  // The file may come from a stranger, so nothing in its schema may run.
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  allow_views(false);
  sqlite3_drop_modules(connection_, nullptr);
  sqlite3_limit(connection_, SQLITE_LIMIT_LENGTH, longest_value);
}

Database::~Database() {
  close();
}

void Database::close() {
  for (const auto& [sql, statement] : std::exchange(statements_, {})) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

void Database::allow_views(bool allowed) {
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_ENABLE_VIEW, static_cast<int>(allowed), nullptr);
}

sqlite3_stmt* Database::prepared(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr &&
      sqlite3_prepare_v3(connection_, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr) != SQLITE_OK) {
    fail();
  }
  return statement;
}

int64_t Database::changes() const {
  return sqlite3_changes64(connection_);
}

bool Database::is_idle() const {
  return std::ranges::none_of(statements_,
                              [](const auto& known) { return sqlite3_stmt_busy(known.second) != 0; });
}

std::string Database::blob(const char* table, const char* column, int64_t row) {
  clear_backlog();
  // Its pages then go through memory that has been touched, which spares a short run their faults.
  sqlite3_db_release_memory(connection_);
  sqlite3_blob* opened = nullptr;
  const int result = sqlite3_blob_open(connection_, "main", table, column, row, 0, &opened);
  const std::unique_ptr<sqlite3_blob, int (*)(sqlite3_blob*)> blob{opened, sqlite3_blob_close};
  check_reads();
  if (result != SQLITE_OK && result != SQLITE_ERROR) fail();
  if (result != SQLITE_OK || sqlite3_blob_bytes(opened) > longest_value) return {};
  std::string bytes(sqlite3_blob_bytes(opened), '\0');
  if (sqlite3_blob_read(opened, bytes.data(), static_cast<int>(bytes.size()), 0) != SQLITE_OK) fail();
  check_reads();
  return bytes;
}

void Database::script(const std::string& sql) {
  clear_backlog();
  if (sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

void Database::abandon_transaction() noexcept {
  if (connection_ != nullptr && sqlite3_get_autocommit(connection_) == 0)
    sqlite3_exec(connection_, "ROLLBACK", nullptr, nullptr, nullptr);
}

void Database::do_without_journal() {
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_DEFENSIVE, 0, nullptr);
  script("PRAGMA main.journal_mode = OFF");
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
}

void Database::wait_at_most(int milliseconds) {
  sqlite3_busy_timeout(connection_, milliseconds);
}

void Database::throw_file_failure() {
  try {
    if (const std::exception_ptr failure = files_.take_failure()) std::rethrow_exception(failure);
  } catch (const IoError& failure) {
    throw DatabaseError{failure.what(), failure.is_out_of_space()};
  }
}

void Database::fail() {
  check_reads();
  throw_file_failure();
  const int code = sqlite3_extended_errcode(connection_);
  const char* message = sqlite3_errmsg(connection_);

  switch (code & 0xff) {
    case SQLITE_NOMEM: throw std::bad_alloc{};
    case SQLITE_BUSY: throw BusyError{name_, ": another process has it locked"};
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_CORRUPT:
    case SQLITE_MISMATCH:
    case SQLITE_NOTADB:
    case SQLITE_TOOBIG:
      throw DamageError{name_, ": the bundle is damaged (", message, "); sfcheck --rebuild makes it anew"};
    case SQLITE_FULL: throw DatabaseError{concat(name_, ": cannot write: ", errno_text(ENOSPC)), true};
    default: break;
  }
  const int cause = sqlite3_system_errno(connection_);
  const bool from_system = cause != 0 && ((code & 0xff) == SQLITE_IOERR || (code & 0xff) == SQLITE_CANTOPEN);
  throw DatabaseError{concat(name_, ": ", from_system ? errno_text(cause) : message),
                      from_system && (cause == ENOSPC || cause == EDQUOT)};
}

}  // namespace sf
