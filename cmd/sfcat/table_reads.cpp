#include "sfcat/table_reads.hpp"

#include "base/crew.hpp"

namespace sf {
namespace {

/// Both on average. For larger files, a mapping costs more than a table saves.
constexpr uint64_t largest_to_map = 40 * KiB;
constexpr uint64_t largest_tiny = 2 * KiB;

bool has_place(const Part& part) {
  return part.place.source != CompactPlace::nowhere || part.length == 0;
}

}  // namespace

TableReads::TableReads(const Reader& reader, ByteRange range)
    : reader_{reader},
      files_{[this]() -> const Reader& { return reader_; }, {}},
      is_of_use_{!reader.store().is_remote() && range.offset == 0 && range.length == UINT64_MAX} {}

void TableReads::note_size(uint64_t size) {
  ++files_seen_;
  bytes_seen_ += size;
}

bool TableReads::are_files_tiny() const {
  return files_seen_ > 0 && bytes_seen_ <= files_seen_ * largest_tiny;
}

bool TableReads::are_files_large() const {
  return bytes_seen_ > files_seen_ * largest_to_map;
}

size_t TableReads::look_ups_for(size_t paths, PathList& list) {
  // Among many, a look-up costs few rows of a table.
  constexpr size_t paths_per_look_up = 20;
  if (files_seen_ == 0) return std::min(paths / paths_per_look_up, FileSet::look_ups_for_cached_table);
  // A long list gets its table as soon as its files are known to be small.
  const size_t to_come = std::exchange(has_counted_list_, true) ? 0 : list.lines().lines_to_come();
  return (paths + to_come) / paths_per_look_up;
}

const FileTable* TableReads::table_for(size_t look_ups) {
  return is_of_use_ ? files_.table_if_worthwhile(look_ups) : nullptr;
}

bool TableReads::read(const std::vector<std::string>& paths, size_t look_ups) {
  const FileTable* table = table_for(look_ups);
  if (table == nullptr) return false;
  constexpr uint64_t most_bytes = 16 * MiB;
  constexpr size_t paths_per_range = 128;
  reads_.resize(paths.size());
  share_with_crew(paths.size(), paths_per_range, [&](size_t first, size_t end) {
    table->find_many(std::span{paths}.subspan(first, end - first), [&](size_t at, std::optional<size_t> row) {
      reads_[first + at] = {row.value_or(0),
                            row ? std::min(table->row(*row).size, most_bytes + 1) : most_bytes + 1};
    });
  });
  uint64_t total = 0;
  for (const FileSet::Read& read : reads_) total += read.size;
  if (total > most_bytes) return false;
  bytes_.resize(total);
  total = 0;
  for (FileSet::Read& read : reads_) read.into = bytes_.data() + std::exchange(total, total + read.size);
  files_.read_mapped(reads_);
  table->check_reads();
  return std::ranges::all_of(reads_, &FileSet::Read::is_done);
}

bool TableReads::add(const std::vector<std::string>& paths, size_t look_ups, ReadAhead& ahead,
                     const std::function<void()>& catch_up) {
  const FileTable* table = table_for(look_ups);
  if (table == nullptr) return false;
  std::vector<Part> parts;
  std::vector<std::string> unplaced;
  uint64_t bytes = 0;
  parts.reserve(paths.size());
  table->find_many(paths, [&](size_t at, std::optional<size_t> row) {
    if (!row) return;
    const Part& part = parts.emplace_back(outline_of(*table, *row));
    has_place(part) ? void(bytes += part.length) : unplaced.push_back(paths[at]);
  });
  table->check_reads();
  // Those without a place are looked up by one thread.
  if (parts.size() < paths.size() || unplaced.size() > paths.size() / 8 ||
      bytes > paths.size() * largest_to_map)
    return false;
  std::vector<std::optional<Entry>> entries = reader_.as_far_as_kept().find_all(unplaced);
  if (std::ranges::contains(entries, false, &std::optional<Entry>::has_value)) return false;
  catch_up();
  if (std::exchange(table_in_use_, table) != table) {
    ahead.drain();
    ahead.use_places_of(table->chunks());
  }
  auto entry = entries.begin();
  for (Part& part : parts)
    has_place(part) ? ahead.add_part(std::move(part)) : ahead.add(std::move(entry++->value()));
  return true;
}

}  // namespace sf
