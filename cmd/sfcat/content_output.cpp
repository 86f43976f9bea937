#include "sfcat/content_output.hpp"

#include "base/quoting.hpp"
#include "format/entry_json.hpp"
#include "sfcat/table_reads.hpp"

namespace sf {
namespace {

void add_file(ReadAhead& ahead, Entry& entry, ByteRange range) {
  if (entry.is_file()) return ahead.add(std::move(entry), range);
  const PathError error = entry.is_symlink()
                              ? PathError{"is a symlink to ", entry.target(), ", not a file"}
                              : PathError{"is a ", type_name(entry.attributes.mode), ", not a file"};
  ahead.add_failure(entry.path.empty() ? "." : std::move(entry.path), std::make_exception_ptr(error));
}

}  // namespace

void write_contents(const Reader& reader, const Selection& selection, ByteRange range, WorkerPool& pool,
                    Console& console) {
  // Files mostly lie end to end in the reader's memory, and are then written from there at once.
  std::string_view run;
  TableReads table{reader, range};
  const auto end_run = [&] { console.out().write(std::exchange(run, {})); };
  const auto write = [&](const Part& part) {
    if (part.error || part.hole || (!part.bytes.empty() && part.bytes.data() != run.data() + run.size()))
      end_run();
    if (part.error) return console.failed(part.entry.path, part.error);
    if (part.hole) console.out().write_zeros(part.length);
    run = {run.empty() ? part.bytes.data() : run.data(), run.size() + part.bytes.size()};
    console.advance(part.last ? 1 : 0, part.length);
    table.note_size(part.length);
  };
  ReadAhead ahead{reader, pool, {.in_order = write, .before_reuse = end_run}};
  const auto from_table = [&](const std::vector<std::string>& paths, const std::function<void()>& catch_up) {
    if (selection.filter != nullptr || table.are_files_large()) return false;
    const size_t look_ups = table.look_ups_for(paths.size(), *selection.list);
    // For tiny files, passing them along one by one is most of the work.
    if (!table.are_files_tiny()) return table.add(paths, look_ups, ahead, catch_up);
    if (!table.read(paths, look_ups)) return false;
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
