#include "table/file_set.hpp"

#include "table/table_cache.hpp"

namespace sf {

Part outline_of(const FileTable& table, size_t row) {
  const TableRow& file = table.row(row);
  return {.entry = {.path = std::string{table.path(row)}, .size = file.size},
          .length = file.size,
          .place = file.place,
          .is_outline = true};
}

void read_whole_files(const Reader& reader, std::span<Part> parts) {
  reader.read_in_place(parts);
  for (const Part& part : parts) {
    try {
      if (part.error) std::rethrow_exception(part.error);
    } catch (const DamageError& error) {
      throw DamageError{part.entry.path, ": ", error.what()};
    } catch (const PathError& purged) {
      throw ExpiredError{part.entry.path, ": ", purged.what()};
    }
  }
}

const FileTable& FileSet::install(std::unique_ptr<FileTable> table, Generation* before) {
  auto made = std::make_unique<Generation>(Generation{std::move(table)});
  if (!current_.compare_exchange_strong(before, made.get())) return *before->table;
  made->before.reset(before);
  return *made.release()->table;
}

const FileTable& FileSet::table() {
  const FileTable* known = table_at_hand();
  return known != nullptr ? *known : install(provide_table(reader_(), spec_), nullptr);
}

const FileTable* FileSet::table_if_worthwhile(size_t look_ups) {
  if (const FileTable* known = table_at_hand()) return known;
  // A look-up without the table costs as much as some thirty of its rows. Finding one that is cached costs a
  // fortieth of building it.
  constexpr uint64_t rows_per_look_up = 300;
  const uint64_t before = look_ups_.fetch_add(look_ups);
  if (before + look_ups < look_ups_for_cached_table) return nullptr;
  try {
    if (look_ups_before_table_ == 0) {
      look_ups_before_table_ = 1 + reader_().read([](Bundle& bundle) {
        return bundle.state().next.node.value;
      }) / rows_per_look_up;
      if (std::unique_ptr<FileTable> cached = find_table(reader_(), spec_))
        return &install(std::move(cached), nullptr);
    }
    return before + look_ups < look_ups_before_table_ ? nullptr : &table();
  } catch (const DamageError&) {
    // The paths that are wanted may lie outside the damage.
    look_ups_before_table_ = UINT64_MAX;
  } catch (const ExpiredError&) {
    // Or among the rows that have not expired.
    look_ups_before_table_ = UINT64_MAX;
  }
  return nullptr;
}

void FileSet::read_mapped(std::span<Read> reads) {
  const FileTable& files = table();
  files.chunks().read_many(
      reads, [&](const Read& read) -> const CompactPlace& { return files.row(read.row).place; },
      MappedChunks::Threads::crew);
}

void FileSet::read(std::span<Read> reads) {
  read_mapped(reads);
  const FileTable& files = table();
  std::vector<Part> parts;
  size_t misses = 0;
  for (const Read& read : reads) {
    if (read.is_done) continue;
    Part& part = parts.emplace_back(outline_of(files, read.row));
    // The table may have been cut since the caller made room.
    part.bytes = {read.into, part.length = part.entry.size = read.size};
    misses += static_cast<size_t>(part.place.source != CompactPlace::nowhere);
  }
  files.check_reads();
  if (parts.empty()) return;
  const Reader& reader = reader_();
  read_whole_files(reader, parts);
  if (misses > 0 && !reader.store().is_remote()) renew_places(misses);
}

// A compaction has moved these chunks, or they are damaged. A new table of the version has the same rows.
void FileSet::renew_places(size_t misses) {
  Generation* const current = current_;
  if (misses_.fetch_add(misses) + misses < 64 + current->table->size() / 100) return;
  misses_ = 0;
  if (current->table->has_current_places(reader_().store())) return;
  // Unless a purge has taken some.
  if (auto renewed = provide_table(reader_(), spec_); renewed->size() == current->table->size())
    install(std::move(renewed), current);
}

void FileSet::order(const Sampling& sampling, std::span<uint32_t> into) {
  const FileTable& files = table();
  Sampler sampler{sampling};
  for (uint32_t sample = 0; sample < files.sample_count(); ++sample) {
    uint64_t size = 0;
    for (size_t row = files.first_row(sample); sampling.block != 0 && row < files.first_row(sample + 1);
         ++row)
      size += std::max<uint64_t>(files.row(row).size, 1);
    sampler.add({.key = files.sample_key(sample), .size = size, .payload = bytes_of(sample)});
  }
  files.check_reads();
  auto next = into.begin();
  sampler.finish([&](const Sampler::Member& member, bool) { *next++ = load<uint32_t>(member.payload); });
}

}  // namespace sf
