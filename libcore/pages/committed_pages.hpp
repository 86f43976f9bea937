#pragma once

#include <chrono>
#include <memory>

#include "io/lock.hpp"
#include "io/mapping.hpp"
#include "pages/header.hpp"
#include "pages/journal.hpp"

namespace sf {

/// A database file as its last finished commit left it. It never waits long for a writer, and needs no
/// write access: where a commit is under way, or its writer is stopped or dead, the journal tells what the
/// file held before.
class CommittedPages {
 public:
  /// Shared by the readers of one process, so that only the first waits for a writer that is stuck.
  using IsWriterStuck = std::shared_ptr<std::atomic<bool>>;
  CommittedPages(File file, IsWriterStuck is_writer_stuck);

  CommittedPages(const CommittedPages&) = delete;
  ~CommittedPages();

  /// Call this if the process has another SQLite. Closing any descriptor of a file takes all its locks from
  /// that one, so a file that somebody has locked then stays open until a later one is closed.
  static void spare_other_sqlite();

  const File& file() const { return file_; }
  /// Keeps the pages as they are until release(). Returns false, and holds nothing, if the path now names
  /// another file. A file that was only removed is still good to read.
  bool hold(const Patience& patience);
  /// The same for a caller that has taken the locks.
  bool look();
  /// Gives up every lock that the file has.
  void release();
  bool is_removed() const { return is_removed_; }

  uint64_t size() const { return size_; }
  const DatabaseHeader& header() const { return header_; }
  /// The journal that is in force, if there is one.
  const std::optional<Journal>& journal() const { return journal_; }
  /// Whether there is a file under the journal's name.
  bool has_journal_file() const { return has_journal_file_; }

  /// Whole pages.
  void read(uint64_t offset, char* into, size_t length) const;
  /// Null if the page must be read.
  const char* map(uint64_t offset, size_t length);
  /// Throws if a page from map() may not have been the file's.
  void check_mapping() const {
    if (mapping_ && mapping_->has_failed()) report_cut();
  }

 private:
  enum class Outcome : uint8_t { held, replaced, blocked };
  Outcome try_to_hold(bool lets_writer_go_first);
  Outcome try_to_pass_writer();
  bool has_been_still();
  /// Returns whether there is a file of this name.
  bool read_journal(const std::string& path);
  [[noreturn]] void report_cut() const;

  File file_;
  std::string journal_path_;
  IsWriterStuck is_writer_stuck_;
  bool is_removed_ = false;
  uint64_t size_ = 0;
  DatabaseHeader header_;
  std::optional<Journal> journal_;
  bool has_journal_file_ = false;
  std::unique_ptr<Mapping> mapping_;
  /// Set while another program has the file locked. It has promised nothing, so each read checks on it.
  bool is_watching_ = false;
  Timestamp last_change_;
  std::chrono::steady_clock::time_point still_since_;
};

}  // namespace sf
