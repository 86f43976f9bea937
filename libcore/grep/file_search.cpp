#include "grep/file_search.hpp"

#include "base/quoting.hpp"

namespace sf {
namespace {

/// GNU grep reads this much at a time, and takes a file for binary from the first block with a NUL.
constexpr uint64_t grep_block = 96 * KiB;
constexpr size_t longest_line = GiB;

uint64_t count_newlines(std::string_view text) {
  return std::ranges::count(text, '\n');
}

}  // namespace

std::string_view FileSearch::inner_lines(const Part& part) const {
  const std::string_view bytes = part.bytes;
  const size_t end = part.last ? bytes.size() : bytes.find_last_of(line_ends()) + 1;
  const size_t start = part.first ? 0 : std::min(bytes.find_first_of(line_ends()), bytes.size()) + 1;
  return start <= end ? bytes.substr(start, end - start) : bytes.substr(bytes.size());
}

std::string FileSearch::select(std::string_view lines) const {
  // In a binary file a NUL ends a line too.
  thread_local std::string copy;
  if (options_.binary != SearchOptions::Binary::text && lines.find('\0') != std::string_view::npos) {
    copy.resize(lines.size());
    std::ranges::transform(lines, copy.begin(), [](char byte) { return byte == '\0' ? '\n' : byte; });
    lines = copy;
  }
  std::string selected;
  const auto add = [&](std::string_view line) {
    Encoder{selected}(static_cast<uint64_t>(line.data() - lines.data()), uint64_t{line.size()});
  };
  for (std::string_view rest = lines;
       !rest.empty() && (selected.empty() || options_.wants != SearchOptions::Wants::any);) {
    const std::optional<std::string_view> line = pattern_.find_line(rest);
    if (line && !options_.inverts) add(*line);
    std::string_view before = rest.substr(0, line ? line->data() - rest.data() : rest.size());
    rest.remove_prefix(std::min(before.size() + line.value_or("").size() + 1, rest.size()));
    while (options_.inverts && !before.empty()) add(take_until(before, '\n'));
  }
  return selected;
}

void FileSearch::prepare(Part& part) const {
  try {
    if (!part.error && !part.bytes.empty()) part.result = select(inner_lines(part));
  } catch (const PathError&) {
    part.error = std::current_exception();
  }
}

bool FileSearch::is_done() const {
  using Wants = SearchOptions::Wants;
  const bool is_binary_and_told = verdict_.has_hidden_lines && binary_from_ != UINT64_MAX;
  return verdict_.selected_lines >= (options_.wants == Wants::any ? std::min<uint64_t>(options_.most_lines, 1)
                                                                  : options_.most_lines) ||
         is_binary_and_told;
}

void FileSearch::report_line(std::string_view line, uint64_t end) {
  using Binary = SearchOptions::Binary;
  using Wants = SearchOptions::Wants;
  if (end >= binary_from_ && options_.binary == Binary::skip) return;
  ++verdict_.selected_lines;
  if (options_.wants == Wants::any || options_.wants == Wants::count) return;
  if (end >= binary_from_) return void(verdict_.has_hidden_lines = true);
  const auto show = [&](std::string_view text) {
    if (options_.binary == Binary::text || !options_.pattern.is_utf8 || is_utf8(text))
      return hit_(line_number_, text);
    verdict_.has_hidden_lines = options_.binary == Binary::hide;
  };
  if (options_.wants == Wants::lines) return show(line);
  if (!options_.inverts) std::ranges::for_each(pattern_.matches_in(line), show);
}

void FileSearch::report(std::string_view lines, std::string_view selected, uint64_t offset) {
  uint64_t counted_to = 0;
  for (Decoder in{selected}; !in.done() && !is_done();) {
    const auto start = in.next<uint64_t>();
    const auto length = in.next<uint64_t>();
    if (options_.numbers_lines) line_number_ += count_newlines(lines.substr(counted_to, start - counted_to));
    counted_to = start;
    report_line(lines.substr(start, length), offset + start + length);
  }
  if (options_.numbers_lines) line_number_ += count_newlines(lines.substr(counted_to));
}

void FileSearch::take_loose(std::string_view bytes, uint64_t offset, bool ends_line) {
  if (is_done() || (bytes.empty() && open_line_.empty())) return;
  if (open_line_.size() + bytes.size() > longest_line) throw PathError{"has a line of more than 1 GiB"};
  open_line_ += bytes;
  if (!ends_line) return;
  report(open_line_, select(open_line_), offset + bytes.size() - open_line_.size());
  open_line_.clear();
}

void FileSearch::take_hole(const Part& part) {
  const bool is_text = options_.binary == SearchOptions::Binary::text;
  // It is a run of empty lines, of which one is as good as all unless they are counted.
  if (!is_text && (options_.wants != SearchOptions::Wants::count || select("\n").empty()))
    return take_loose(std::string(std::min<uint64_t>(part.length, 2), '\0'), part.offset, true);
  part.visit_bytes([&](std::string_view zeros) { take_loose(zeros, part.offset, !is_text); });
}

std::optional<FileVerdict> FileSearch::take(const Part& part) {
  if (part.first) {
    verdict_ = {};
    line_number_ = 1;
    binary_from_ = UINT64_MAX;
    open_line_.clear();
  }
  // Most files are one part, and have no line that is selected.
  if (part.first && part.last && !part.hole && part.result.empty()) return verdict_;
  if (const size_t nul = part.hole ? 0 : part.bytes.find('\0');
      nul != std::string_view::npos && options_.binary != SearchOptions::Binary::text)
    binary_from_ = std::min(binary_from_, (part.offset + nul) / grep_block * grep_block);
  if (part.hole) {
    take_hole(part);
  } else {
    const std::string_view inner = inner_lines(part);
    const auto start = static_cast<size_t>(inner.data() - part.bytes.data());
    const std::string_view head = part.bytes.substr(0, start);
    take_loose(head, part.offset, !head.empty() && line_ends().find(head.back()) != std::string_view::npos);
    report(inner, part.result, part.offset + start);
    take_loose(part.bytes.substr(start + inner.size()), part.offset + start + inner.size(), false);
  }
  if (!part.last) return std::nullopt;
  take_loose("", part.entry.size, true);
  // Whatever was found before, such a file counts as having no match.
  if (binary_from_ != UINT64_MAX && options_.binary == SearchOptions::Binary::skip && !is_done())
    verdict_ = {};
  return verdict_;
}

}  // namespace sf
