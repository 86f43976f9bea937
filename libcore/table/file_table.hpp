#pragma once

#include "table/path_index.hpp"
#include "table/table_format.hpp"

namespace sf {

/// A flat, immutable table of some files of one version, in a mapped file that processes share. It tells
/// their names and reads their bytes with no SQLite on the way. Safe to use from any thread and after fork().
class FileTable {
 public:
  /// Null unless the file is whole and is the table of this identity.
  static std::unique_ptr<FileTable> open(const File& file, const Digest& identity, ChunkReader& chunks);
  /// Adds the checksum to what build_table() has written.
  static void seal(const File& file);

  size_t size() const { return rows_.size(); }
  const TableRow& row(size_t index) const { return rows_[index]; }
  std::string_view path(size_t index) const { return text(rows_[index].path); }
  /// For a table of the kind by_path.
  std::optional<size_t> find(std::string_view path) const;
  /// Gives `take` each path's position and its row. It never throws, and so may miss a path if the table
  /// cannot be read.
  void find_many(std::span<const std::string> paths,
                 const std::function<void(size_t, std::optional<size_t>)>& take) const;

  /// In a table of another kind than samples, each file is one, and its key is its path.
  size_t sample_count() const { return samples_.empty() ? size() : samples_.size(); }
  std::string_view sample_key(size_t sample) const {
    return samples_.empty() ? path(sample) : text(samples_[sample].key);
  }
  /// The rows of a sample end at the first row of the next.
  size_t first_row(size_t sample) const {
    return samples_.empty()           ? sample
           : sample < samples_.size() ? std::min<size_t>(samples_[sample].first_row, size())
                                      : size();
  }
  uint32_t field_number(size_t row) const { return row_fields_[row]; }
  std::string_view field(uint32_t number) const { return text(fields_[number]); }

  const MappedChunks& chunks() const { return *chunks_; }
  /// Whether all the aggregates that it names are still the store's.
  bool has_current_places(Store& store) const;
  /// Throws if what was read from the table may have been zeros.
  void check_reads() const;

  explicit FileTable(const File& file) : name_{file.name()}, mapping_{file, file.size()} {}

 private:
  std::optional<size_t> find_from(const uint32_t* start, std::string_view path) const;
  std::string_view text(TableText place) const { return texts_.substr(place.offset, place.length); }

  std::string name_;
  Mapping mapping_;
  std::span<const TableRow> rows_;
  std::string_view texts_;
  std::span<const ChunkSource> sources_;
  PathIndex index_;
  std::span<const TableSample> samples_;
  std::span<const uint32_t> row_fields_;
  std::span<const TableText> fields_;
  std::optional<MappedChunks> chunks_;
};

}  // namespace sf
