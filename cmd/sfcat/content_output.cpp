#include "sfcat/content_output.hpp"

#include "base/quoting.hpp"
#include "format/entry_json.hpp"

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
  for (;;) {
    const bool is_waiting = requests.lines().ready();
    const std::optional<std::string_view> line = is_waiting ? requests.lines().next() : std::nullopt;
    if (!line) {
      resolver.drain();
      ahead.drain();
      out.flush();
      if (is_waiting) return;
      requests.lines().ready(-1);
      continue;
    }
    try {
      resolver.add(requests.path_of(*line));
    } catch (const PathError&) {
      resolver.add("", std::current_exception());
    }
  }
}

}  // namespace sf
