#pragma once

#include "read/reader.hpp"
#include "sample/sampler.hpp"
#include "table/file_table.hpp"

namespace sf {

/// Some files of one version, for a program that reads them at random. It reads through a FileTable, and
/// through the Reader wherever that does not give verified bytes. Safe to use from any thread, and after
/// fork().
class FileSet {
 public:
  /// `reader` gives the Reader of the calling process.
  FileSet(std::function<const Reader&()> reader, TableSpec spec)
      : reader_{std::move(reader)}, spec_{std::move(spec)} {}
  FileSet(const FileSet&) = delete;
  ~FileSet() { delete current_; }

  /// Builds it if need be. It lasts as long as the set.
  const FileTable& table();
  /// Null if it is not there yet.
  const FileTable* table_at_hand() const {
    const Generation* current = current_.load(std::memory_order_acquire);
    return current != nullptr ? current->table.get() : nullptr;
  }
  /// For a caller that is about to look up this many paths: the table, once so many look-ups have been made
  /// without one that it pays. Reading one file of a hundred million must not list them all.
  const FileTable* table_if_worthwhile(size_t look_ups);
  /// So many make it look for a table that the cache has.
  static constexpr size_t look_ups_for_cached_table = 16;

  struct Read {
    size_t row = 0;
    /// The row's, as the caller has made room for it.
    uint64_t size = 0;
    char* into = nullptr;
    bool is_done = false;
  };
  /// Throws the error of the first file that cannot be read.
  void read(std::span<Read> reads);
  /// The fast part of that: it never throws for a file, and sets `is_done` for those that it has read.
  void read_mapped(std::span<Read> reads);

  /// Gives the positions of one shard's samples, in the order in which `sfcat --tar` would write them. `into`
  /// has the shard's size.
  void order(const Sampling& sampling, std::span<uint32_t> into);

 private:
  /// Another thread may still be using the tables before this one.
  struct Generation {
    std::unique_ptr<FileTable> table;
    std::unique_ptr<Generation> before;
  };

  const FileTable& install(std::unique_ptr<FileTable> table, Generation* before);
  void renew_places(size_t misses);

  std::function<const Reader&()> reader_;
  TableSpec spec_;
  std::atomic<Generation*> current_ = nullptr;
  std::atomic<uint64_t> look_ups_ = 0;
  std::atomic<uint64_t> look_ups_before_table_ = 0;
  std::atomic<uint64_t> misses_ = 0;
};

/// A part for the whole of a file.
Part outline_of(const FileTable& table, size_t row);
/// Reads whole files into the room that their parts point at. Throws the first error, with the file's name.
void read_whole_files(const Reader& reader, std::span<Part> parts);

}  // namespace sf
