#include "sfcat/content_output.hpp"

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

/// Answers requests for small files from the version's table.
class TableAnswers {
 public:
  TableAnswers(const Reader& reader, Output& out)
      : reader_{reader}, files_{[this]() -> const Reader& { return reader_; }, {}}, out_{out} {}

  /// Returns false, and writes nothing, unless it can answer them all.
  bool answer(const std::vector<std::string>& paths) {
    // A client that sends many requests at once is served as fast without a table, so a round counts once.
    const FileTable* table = files_.table_if_worthwhile(1);
    if (table == nullptr) return false;
    reads_.clear();
    uint64_t total = 0;
    for (const std::string& path : paths) {
      const std::optional<size_t> row = table->find(path);
      if (row) total += table->row(*row).size;
      if (!row || total > 16 * MiB) return false;
      reads_.push_back({*row, table->row(*row).size});
    }
    bytes_.resize(total);
    total = 0;
    for (FileSet::Read& read : reads_) read.into = bytes_.data() + std::exchange(total, total + read.size);
    files_.read_mapped(reads_);
    table->check_reads();
    if (!std::ranges::all_of(reads_, &FileSet::Read::is_done)) return false;
    for (const FileSet::Read& read : reads_)
      out_.print(read.size, '\n', std::string_view{read.into, read.size}, '\n');
    return true;
  }

 private:
  const Reader& reader_;
  FileSet files_;
  Output& out_;
  std::vector<FileSet::Read> reads_;
  Buffer bytes_;
};

}  // namespace

void write_contents(const Reader& reader, const Selection& selection, ByteRange range, WorkerPool& pool,
                    Console& console) {
  // Files mostly lie end to end in the reader's memory, and are then written from there at once.
  std::string_view run;
  const auto end_run = [&] { console.out().write(std::exchange(run, {})); };
  const auto write = [&](const Part& part) {
    if (part.error || part.hole || (!part.bytes.empty() && part.bytes.data() != run.data() + run.size()))
      end_run();
    if (part.error) return console.failed(part.entry.path, part.error);
    if (part.hole) console.out().write_zeros(part.length);
    run = {run.empty() ? part.bytes.data() : run.data(), run.size() + part.bytes.size()};
    console.advance(part.last ? 1 : 0, part.length);
  };
  ReadAhead ahead{reader, pool, {.in_order = write, .before_reuse = end_run}};
  visit_selection(reader, selection, false, pool,
                  {.found = [&](Entry& entry) { add_file(ahead, entry, range); },
                   .missing = [&](const std::string& path,
                                  const std::exception_ptr& error) { ahead.add_failure(path, error); },
                   .idle =
                       [&] {
                         ahead.drain();
                         console.out().flush();
                       }});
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
  TableAnswers table{reader, out};
  const bool can_use_table = !reader.store().is_remote() && range.offset == 0 && range.length == UINT64_MAX;
  std::vector<std::string> round;
  // Set while earlier answers are still on their way.
  bool is_resolving = false;
  const auto pass_on = [&] {
    is_resolving = is_resolving || (!round.empty() && !(can_use_table && table.answer(round)));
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
