#pragma once

#include <span>
#include <unordered_map>

#include "io/disk.hpp"

namespace sf {

inline std::string journal_path(const std::string& database) {
  return database + "-journal";
}

/// A second name of the journal. A SQLite that still has a replaced database open takes the journal for its
/// own, and deletes the first name. This one counts only while the database is marked as torn.
inline std::string spare_journal_path(const std::string& database) {
  return database + "-sftools-journal";
}

/// SQLite's rollback journal: the pages of a database as they were before a change. While it is there, they
/// are what counts. Any SQLite plays back a journal of ours, and this reads any SQLite's.
class Journal {
 public:
  /// Nothing unless the file holds a journal that has come into force.
  static std::optional<Journal> read_from(File file);
  /// Whether the file is a journal, in force or not.
  static bool is_journal(const File& file);

  /// Whether it is the file that has this status, and has not grown since it was read.
  bool is_still(const struct stat& status) const;
  uint64_t database_size() const { return database_size_; }
  uint32_t page_size() const { return page_size_; }
  /// By page, from 0: where its old bytes lie.
  const std::unordered_map<uint64_t, uint64_t>& pages() const { return pages_; }
  /// Returns false if the journal does not have the page.
  bool read(uint64_t page, char* into) const;

 private:
  /// Returns false at a record that is cut short or damaged, which ends the journal.
  bool read_records(uint64_t& offset, uint64_t count, uint32_t nonce);

  File file_;
  struct stat status_{};
  uint64_t database_size_ = 0;
  uint32_t page_size_ = 0;
  std::unordered_map<uint64_t, uint64_t> pages_;
};

/// Makes a journal. One that never comes into force is removed.
class JournalWriter {
 public:
  /// Saves these pages of `database` durably.
  JournalWriter(Disk& disk, const File& database, uint32_t page_size, std::span<const uint64_t> pages);
  JournalWriter(const JournalWriter&) = delete;
  ~JournalWriter();

  /// From here on the database may be changed, and a crash undoes that.
  void bring_into_force();

 private:
  void save(const File& database, uint32_t page_size, std::span<const uint64_t> pages);

  Disk& disk_;
  File file_;
  std::string header_;
  bool is_in_force_ = false;
};

}  // namespace sf
