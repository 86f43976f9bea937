#include "sfcat/content_output.hpp"

#include "base/crew.hpp"
#include "base/quoting.hpp"
#include "format/entry_json.hpp"
#include "table/file_set.hpp"

namespace sf {
namespace {

void add_file(ReadAhead& ahead, Entry& entry, ByteRange range) {
  if (entry.is_file()) return ahead.add(std::move(entry), range);
  const PathError error = entry.is_symlink()
                              ? PathError{"is a symlink to ", entry.target(), ", not a file"}
                              : PathError{"is a ", type_name(entry.attributes.mode), ", not a file"};
  ahead.add_failure(entry.path.empty() ? "." : std::move(entry.path), std::make_exception_ptr(error));
}

/// On average. For larger files, a mapping costs more than a table saves.
constexpr uint64_t largest_to_map = 40 * KiB;

/// Reads small files through the version's table.
class TableReads {
 public:
  TableReads(const Reader& reader, ByteRange range)
      : reader_{reader},
        files_{[this]() -> const Reader& { return reader_; }, {}},
        is_of_use_{!reader.store().is_remote() && range.offset == 0 && range.length == UINT64_MAX} {}

  /// Returns false unless it has read them all. They count as `look_ups` towards building the table.
  bool read(const std::vector<std::string>& paths, size_t look_ups) {
    const FileTable* table = table_for(look_ups);
    if (table == nullptr) return false;
    constexpr uint64_t most_bytes = 16 * MiB;
    constexpr size_t paths_per_range = 128;
    reads_.resize(paths.size());
    share_with_crew(paths.size(), paths_per_range, [&](size_t first, size_t end) {
      table->find_many(
          std::span{paths}.subspan(first, end - first), [&](size_t at, std::optional<size_t> row) {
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

  /// Larger files go through `ahead`, which reads while others are written. Returns false, and adds none,
  /// unless the table has them all.
  bool add(const std::vector<std::string>& paths, size_t look_ups, ReadAhead& ahead,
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
    if (std::ranges::count(entries, false, &std::optional<Entry>::has_value) > 0) return false;
    catch_up();
    if (std::exchange(table_in_use_, table) != table) {
      ahead.drain();
      ahead.use_places_of(table->chunks());
    }
    auto entry = entries.begin();
    for (Part& part : parts)
      has_place(part) ? ahead.add_whole(std::move(part)) : ahead.add(std::move(entry++->value()));
    return true;
  }

  std::span<const FileSet::Read> files() const { return reads_; }
  /// Those of all the files, end to end.
  std::string_view bytes() const { return bytes_.view(); }

 private:
  static bool has_place(const Part& part) {
    return part.place.source != CompactPlace::nowhere || part.length == 0;
  }

  const FileTable* table_for(size_t look_ups) {
    return is_of_use_ ? files_.table_if_worthwhile(look_ups) : nullptr;
  }

  const Reader& reader_;
  FileSet files_;
  bool is_of_use_;
  const FileTable* table_in_use_ = nullptr;
  std::vector<FileSet::Read> reads_;
  Buffer bytes_;
};

}  // namespace

void write_contents(const Reader& reader, const Selection& selection, ByteRange range, WorkerPool& pool,
                    Console& console) {
  // Files mostly lie end to end in the reader's memory, and are then written from there at once.
  std::string_view run;
  uint64_t files_seen = 0;
  uint64_t bytes_seen = 0;
  const auto end_run = [&] { console.out().write(std::exchange(run, {})); };
  const auto write = [&](const Part& part) {
    if (part.error || part.hole || (!part.bytes.empty() && part.bytes.data() != run.data() + run.size()))
      end_run();
    if (part.error) return console.failed(part.entry.path, part.error);
    if (part.hole) console.out().write_zeros(part.length);
    run = {run.empty() ? part.bytes.data() : run.data(), run.size() + part.bytes.size()};
    console.advance(part.last ? 1 : 0, part.length);
    ++files_seen;
    bytes_seen += part.length;
  };
  TableReads table{reader, range};
  ReadAhead ahead{reader, pool, {.in_order = write, .before_reuse = end_run}};
  bool is_length_counted = false;
  const auto from_table = [&](const std::vector<std::string>& paths, const std::function<void()>& catch_up) {
    if (selection.filter != nullptr || bytes_seen > files_seen * largest_to_map) return false;
    // A long list gets its table as soon as its files are known to be small. Among many, a look-up costs few
    // rows of a table.
    constexpr size_t paths_per_look_up = 20;
    const size_t look_ups = paths.size() / paths_per_look_up;
    if (files_seen == 0)
      return table.add(paths, std::min(look_ups, FileSet::look_ups_for_cached_table), ahead, catch_up);
    const size_t to_come = std::exchange(is_length_counted, true)
                               ? 0
                               : selection.list->lines().lines_to_come() / paths_per_look_up;
    // For tiny files, passing them along one by one is most of the work.
    if (bytes_seen > files_seen * 2 * KiB) return table.add(paths, look_ups + to_come, ahead, catch_up);
    if (!table.read(paths, look_ups + to_come)) return false;
    catch_up();
    ahead.drain();
    console.out().write(table.bytes());
    console.advance(paths.size(), table.bytes().size());
    return true;
  };
  // With filters, a directory stands for the files beneath it.
  const bool filters = selection.filter != nullptr;
  visit_selection(reader, selection, filters, pool,
                  {.found =
                       [&](Entry& entry) {
                         if (!filters || entry.is_file()) add_file(ahead, entry, range);
                       },
                   .missing = [&](const std::string& path,
                                  const std::exception_ptr& error) { ahead.add_failure(path, error); },
                   .idle =
                       [&] {
                         ahead.drain();
                         console.out().flush();
                       },
                   .shortcut = from_table});
  ahead.drain();
}

void serve_batch(const Reader& reader, PathList& requests, ByteRange range, WorkerPool& pool,
                 Console& console) {
  Output& out = console.out();
  const std::exception_ptr missing = std::make_exception_ptr(no_such_entry());
  const auto answer_error = [&](const Part& part) {
    if (part.error == missing) return out.write("missing\n");
    // The size has been promised, so there is no way to say that the rest will not come.
    if (!part.first) std::rethrow_exception(part.error);
    out.print("error ", printable(message_of(part.error)), '\n');
    try {
      std::rethrow_exception(part.error);
    } catch (const DamageError& damage) {
      console.damaged(part.entry.path, damage.what());
    } catch (const Error&) {
      return;
    }
  };
  ReadAhead ahead{reader, pool, {.in_order = [&](const Part& part) {
                    if (part.error) return answer_error(part);
                    if (part.first) out.print(std::min(range.length, part.entry.size - part.offset), '\n');
                    part.hole ? out.write_zeros(part.length) : out.write(part.bytes);
                    if (part.last) out.write("\n");
                  }}};
  PathResolver resolver{reader, pool, [&](PathResolver::Answer& answer) {
                          if (answer.entry) return add_file(ahead, *answer.entry, range);
                          ahead.add_failure(std::move(answer.given),
                                            answer.malformed ? answer.malformed : missing);
                        }};
  TableReads table{reader, range};
  const auto from_table = [&](const std::vector<std::string>& paths) {
    // A client that sends many requests at once is served nearly as fast without a table, so a round counts
    // once.
    if (!table.read(paths, 1)) return false;
    for (const FileSet::Read& read : table.files())
      out.print(read.size, '\n', std::string_view{read.into, read.size}, '\n');
    return true;
  };
  std::vector<std::string> round;
  // Set while earlier answers are still on their way.
  bool is_resolving = false;
  const auto pass_on = [&] {
    is_resolving = is_resolving || (!round.empty() && !from_table(round));
    for (std::string& path : round) {
      if (is_resolving) resolver.add(std::move(path));
    }
    round.clear();
  };
  for (;;) {
    const bool is_waiting = requests.lines().ready();
    const std::optional<std::string_view> line = is_waiting ? requests.lines().next() : std::nullopt;
    if (!line) {
      pass_on();
      if (std::exchange(is_resolving, false)) {
        resolver.drain();
        ahead.drain();
      }
      out.flush();
      if (is_waiting) return;
      requests.lines().ready(-1);
      continue;
    }
    try {
      round.push_back(requests.path_of(*line));
    } catch (const PathError&) {
      pass_on();
      is_resolving = true;
      resolver.add("", std::current_exception());
    }
    if (constexpr size_t longest_round = 1024; round.size() == longest_round) pass_on();
  }
}

}  // namespace sf
