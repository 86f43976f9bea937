#pragma once

#include "read/read_ahead.hpp"
#include "read/selection.hpp"
#include "table/file_set.hpp"

namespace sf {

/// Reads small files through the version's table.
class TableReads {
 public:
  TableReads(const Reader& reader, ByteRange range);

  /// The sizes so far tell which way suits the rest of a list.
  void note_size(uint64_t size);
  bool are_files_tiny() const;
  bool are_files_large() const;
  /// How much the next paths of a list count towards building the table.
  size_t look_ups_for(size_t paths, PathList& list);

  /// Returns false unless it has read them all.
  bool read(const std::vector<std::string>& paths, size_t look_ups);
  std::span<const FileSet::Read> files() const { return reads_; }
  /// Those of all the files, end to end.
  std::string_view bytes() const { return bytes_.view(); }

  /// Leaves the reading to `ahead`, which reads while others are written. Returns false, and adds none,
  /// unless the table has them all.
  bool add(const std::vector<std::string>& paths, size_t look_ups, ReadAhead& ahead,
           const std::function<void()>& catch_up);

 private:
  const FileTable* table_for(size_t look_ups);

  const Reader& reader_;
  FileSet files_;
  bool is_of_use_;
  const FileTable* table_in_use_ = nullptr;
  uint64_t files_seen_ = 0;
  uint64_t bytes_seen_ = 0;
  bool has_counted_list_ = false;
  std::vector<FileSet::Read> reads_;
  Buffer bytes_;
};

}  // namespace sf
