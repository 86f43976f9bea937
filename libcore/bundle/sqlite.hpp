#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "base/coding.hpp"
#include "base/hash.hpp"
#include "bundle/file_layer.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace sf {

/// Binds as a BLOB, where a string binds as TEXT.
struct Blob {
  std::string_view bytes;
};

/// SQLite failed; `full` says that it was for want of space.
struct DatabaseError : Error {
  DatabaseError(std::string_view message, bool disk_full) : Error{message}, full{disk_full} {}
  bool full;
};

class Database;

/// A running statement. Strings are bound without a copy, so they must outlive it.
class Rows {
 public:
  Rows(Database& database, sqlite3_stmt* statement) : database_{database}, statement_{statement} {}
  Rows(Rows&& other) noexcept
      : database_{other.database_}, statement_{std::exchange(other.statement_, nullptr)} {}
  ~Rows();

  bool next();

  int64_t integer(int column) const;
  /// Valid until the next row.
  std::string_view bytes(int column) const;
  bool is_integer(int column) const;

  /// Reads the columns from the first on.
  template <class... Values>
  void read(Values&... values) const {
    int column = 0;
    (read_column(column++, values), ...);
  }

  void bind(int index, int64_t value);
  void bind(int index, std::string_view text);
  void bind(int index, Blob blob);
  void bind(int index, std::nullopt_t);
  void bind(int index, std::integral auto value) { bind(index, static_cast<int64_t>(value)); }
  void bind(int index, const Digest& digest) { bind(index, Blob{bytes_of(digest)}); }
  template <class Kind>
  void bind(int index, Id<Kind> id) {
    bind(index, id.value);
  }

 private:
  template <std::integral Number>
  void read_column(int column, Number& number) const {
    number = static_cast<Number>(integer(column));
  }
  template <class Kind>
  void read_column(int column, Id<Kind>& id) const {
    read_column(column, id.value);
  }
  void read_column(int column, std::string& text) const { text = bytes(column); }
  void read_column(int column, Digest& digest) const { bytes(column).copy(digest.data(), digest.size()); }

  Database& database_;
  sqlite3_stmt* statement_;
};

/// One connection, for one thread at a time.
class Database {
 public:
  /// Opens an existing file, which SQLite locks and journals by itself. An empty path gives a private
  /// database that spills to the temporary directory.
  explicit Database(const std::string& path, Disk& disk = Disk::real());
  /// Statements may run only within a scope of `file`, and not before connect().
  explicit Database(SharedFile& file);
  Database(const Database&) = delete;
  ~Database();

  /// `sql` is a literal: the prepared statement is found again by its address.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    clear_backlog();
    return query_for_backlog(sql, values...);
  }

  /// Changes that have been put off, or that another thread is making.
  class Backlog {
   public:
    virtual ~Backlog() = default;
    virtual void finish() = 0;
  };
  /// Has it finished before the next statement, which fails for as long as that does.
  void set_backlog(Backlog& backlog) {
    if (backlog_ != &backlog) clear_backlog();
    backlog_ = &backlog;
  }
  void drop_backlog(const Backlog& backlog) {
    if (backlog_ == &backlog) backlog_ = nullptr;
  }
  void clear_backlog() {
    if (backlog_ == nullptr) return;
    backlog_->finish();
    backlog_ = nullptr;
  }
  /// For the backlog's own statements.
  template <class... Values>
  Rows query_for_backlog(const char* sql, const Values&... values) {
    Rows rows{*this, prepared(sql)};
    [[maybe_unused]] int index = 0;
    (rows.bind(++index, values), ...);
    return rows;
  }
  /// Whether no statement is between two of its rows.
  bool is_idle() const;

  /// Returns how many rows were changed.
  template <class... Values>
  int64_t run(const char* sql, const Values&... values) {
    query(sql, values...).next();
    return changes();
  }

  /// The first column of the first row; zero or empty if there is none.
  template <class Result, class... Values>
  Result value(const char* sql, const Values&... values) {
    Result result{};
    if (Rows rows = query(sql, values...); rows.next()) rows.read(result);
    return result;
  }

  /// A long value, without the copy that a query makes of it. Empty if there is none, or if it is too long.
  std::string blob(const char* table, const char* column, int64_t row);

  /// Runs several statements, none of which has parameters.
  void script(const std::string& sql);
  /// Ends the open transaction, if there is one, without keeping its changes.
  void abandon_transaction() noexcept;

  /// Makes a file that stays locked this long a BusyError.
  void wait_at_most(int milliseconds);
  /// Starts afresh, with nothing remembered of the file. No statement may be running.
  void connect();
  /// Throws if what was read may not have been the file's.
  void check_reads() const {
    if (shared_ != nullptr) shared_->check_mapping();
  }
  /// Leaves it to the shared file to drop changes. Call connect() after it has.
  void do_without_journal();
  /// Lets the statements of a script create and use views.
  void allow_views(bool allowed);

  const std::string& name() const { return name_; }
  [[noreturn]] void fail();

 private:
  void close();
  void throw_file_failure();
  sqlite3_stmt* prepared(const char* sql);
  int64_t changes() const;

  std::string path_;
  std::string name_;
  SharedFile* shared_ = nullptr;
  FileLayer files_;
  sqlite3* connection_ = nullptr;
  Backlog* backlog_ = nullptr;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace sf
