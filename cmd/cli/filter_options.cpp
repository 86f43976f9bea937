#include "cli/filter_options.hpp"

#include "cli/values.hpp"
#include "io/accounts.hpp"
#include "io/line_reader.hpp"
#include "tree/history.hpp"

namespace sf {
namespace {

/// "+1M" for more, "-1M" for less, "1M" for exactly that.
void add_size(EntryFilter& filter, std::string_view condition) {
  const char sign = condition.starts_with('+') || condition.starts_with('-') ? condition[0] : '=';
  const uint64_t size = parse_size(condition.substr(sign == '=' ? 0 : 1), sign == '-' ? 1 : 0);
  if (sign != '-') filter.smallest = std::max(filter.smallest, sign == '+' ? size + 1 : size);
  if (sign != '+') filter.largest = std::min(filter.largest, sign == '-' ? size - 1 : size);
}

void add_patterns_of_file(GlobSet& patterns, const std::string& path) {
  for (LineReader lines{File::open_input(path), '\n', 64 * KiB}; const auto line = lines.next_filled();) {
    if (line->find_first_of(std::string_view{"\0\r", 2}) != std::string_view::npos)
      throw UsageError{lines.position(),
                       ": has a NUL or a CR; save the file as UTF-8, with a pattern on each line"};
    // As for tar, spaces at the end of a line do not count.
    const std::string_view pattern = line->substr(0, line->find_last_not_of(" \t") + 1);
    try {
      if (!pattern.empty()) patterns.add(pattern);
    } catch (const UsageError& error) {
      throw UsageError{lines.position(), ": ", error.what()};
    }
  }
}

}  // namespace

void add_exclude_options(Command& command, GlobSet& excluded) {
  command.option({"--exclude", "GLOB", "leave out what matches, and all beneath it",
                  [&](const std::string& glob) { excluded.add(glob); }, Completes::nothing, true});
  command.option({"--exclude-from", "FILE", "the same for each line of FILE",
                  [&](const std::string& path) { add_patterns_of_file(excluded, path); }, Completes::file,
                  true});
}

void FilterOptions::add_to(Command& command) {
  command.option({"--type", "LETTERS", "only these types: f, d, l, p, s, c, b",
                  [this](const std::string& text) { filter_.add_types(text); }, Completes::nothing, true});
  command.option({"--glob", "GLOB", "only paths that match",
                  [this](const std::string& text) { filter_.globs.add(text); }, Completes::nothing, true});
  add_exclude_options(command, filter_.excluded);
  command.option({"--size", "[+-]SIZE", "only larger, smaller, or exactly this",
                  [this](const std::string& text) { add_size(filter_, text); }, Completes::nothing, true});
  command.option({"--newer", "WHEN", "only modified since, as 2d or 2024-05-31",
                  [this](const std::string& text) { filter_.newer = parse_moment(text); }});
  command.option({"--older", "WHEN", "only modified before",
                  [this](const std::string& text) { filter_.older = parse_moment(text); }});
  command.option({"--arrived-before", "WHEN", "only committed before, whatever the mtime",
                  [this](const std::string& text) { arrived_before_ = parse_moment(text); }});
  command.option({"--user", "NAME", "only what this user owns",
                  [this](const std::string& text) { filter_.uid = parse_user(text); }});
  command.flag("--empty", "only empty files and directories", empty_);
}

const EntryFilter& FilterOptions::for_version(const Version& version) {
  if (arrived_before_) filter_.last_arrival = txn_at_time(version.store(), *arrived_before_);
  if (empty_) filter_.empty_in = version;
  return filter_;
}

}  // namespace sf
