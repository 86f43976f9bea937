#pragma once

#include "pages/page_writer.hpp"

namespace sf {

struct BundleIsGone : Error {
  using Error::Error;
};

/// A database file that other processes use too, as one SQLite connection sees it. It does the locking and
/// the journalling in SQLite's place, so that readers and writers do not wait for each other.
class SharedFile {
 public:
  struct Options {
    Disk* disk = &Disk::real();
    Patience patience;
    CommittedPages::IsWriterStuck is_writer_stuck = std::make_shared<std::atomic<bool>>();
  };
  /// Opens it for reading only.
  SharedFile(std::string path, Options options);

  const std::string& path() const { return path_; }
  bool can_write() const;
  /// As of the latest scope.
  const DatabaseHeader& header() const { return committed_->header(); }

  /// Each starts a scope in which the pages stay as they are. Both return whether the path has come to name
  /// another file, which is used from now on.
  bool begin_reading();
  /// Waits for another writer, but no longer than `seconds` if those are given.
  bool begin_writing(std::optional<double> seconds = {});
  bool is_in_scope() const { return is_in_scope_; }
  /// Finds the room for what was written.
  void prepare();
  void commit();
  /// Drops what was not committed.
  void end();

  /// Call this within a scope, which then lasts. What is committed from now on stays in this process.
  void make_private();
  /// Writes what was committed to an empty file.
  void copy_to(const File& file);

  // For SQLite, which reads any range, and writes whole pages.
  uint64_t size() const;
  void read(uint64_t offset, char* into, size_t length);
  void write(uint64_t offset, std::string_view page);
  void truncate(uint64_t size) { draft().truncate(size); }
  const char* map(uint64_t offset, size_t length) {
    return writer_ || private_ ? nullptr : committed_->map(offset, length);
  }
  void check_mapping() const { committed_->check_mapping(); }

 private:
  /// Pages that are never written to the shared file.
  struct PrivateDraft {
    PrivateDraft(uint32_t page_size, uint64_t size);
    File spill_file;
    Draft draft;
  };

  void open(int flags);
  bool try_to_become_writer(bool& is_another_file);
  void recover();
  Draft& draft();
  void read_page(uint64_t page, char* into);

  std::string path_;
  Options options_;
  std::optional<CommittedPages> committed_;
  bool is_open_for_writing_ = false;
  bool is_in_scope_ = false;
  std::optional<PageWriter> writer_;
  std::unique_ptr<PrivateDraft> private_;
  std::unique_ptr<PrivateDraft> private_uncommitted_;
};

}  // namespace sf
