#include "grep/file_search.hpp"

#include "base/quoting.hpp"

namespace sf {
namespace {

/// GNU grep reads this much at a time, and takes a file for binary from the first block with a NUL.
constexpr uint64_t grep_block = 96 * KiB;
constexpr size_t longest_line = GiB;

struct Summary {
  uint64_t length = 0;
  /// The length, if there is no NUL.
  uint64_t first_nul = 0;
  /// Up to and with the first line's end, and what follows the last. Without a line's end, all is tail.
  std::string_view head;
  std::string_view tail;
  /// Of the lines between those.
  uint64_t newlines = 0;
  std::string_view selected;
};
void fields(auto& io, Is<Summary> auto& s) {
  io(s.length, s.first_nul, s.head, s.tail, s.newlines, s.selected);
}

}  // namespace

uint64_t FileSearch::select(std::string_view lines, std::string& selected) const {
  using Wants = SearchOptions::Wants;
  // In a binary file a NUL ends a line too.
  thread_local std::string copy;
  std::string_view searched = lines;
  if (options_.binary != SearchOptions::Binary::text && lines.contains('\0')) {
    copy.resize(lines.size());
    std::ranges::transform(lines, copy.begin(), [](char byte) { return byte == '\0' ? '\n' : byte; });
    searched = copy;
  }
  uint64_t newlines = 0;
  size_t counted = 0;
  const auto count_until = [&](size_t end) {
    if (options_.numbers_lines) newlines += std::ranges::count(lines.substr(counted, end - counted), '\n');
    counted = end;
    return newlines;
  };
  const auto add = [&](std::string_view line) {
    const auto start = static_cast<uint64_t>(line.data() - searched.data());
    Encoder{selected}(count_until(start), start + line.size(), options_.wants >= Wants::lines ? line : "");
  };
  for (std::string_view rest = searched;
       !rest.empty() && (selected.empty() || options_.wants != Wants::any);) {
    const std::optional<std::string_view> line = pattern_.find_line(rest);
    if (line && !options_.inverts) add(*line);
    std::string_view before = rest.substr(0, line ? line->data() - rest.data() : rest.size());
    rest.remove_prefix(std::min(before.size() + line.value_or("").size() + 1, rest.size()));
    while (options_.inverts && !before.empty()) add(take_until(before, '\n'));
  }
  return count_until(lines.size());
}

std::string FileSearch::summarize(std::string_view bytes, bool is_whole_file) const {
  const size_t start = is_whole_file ? 0 : bytes.find_first_of(line_ends()) + 1;
  const size_t end = is_whole_file ? bytes.size() : bytes.find_last_of(line_ends()) + 1;
  std::string selected;
  const uint64_t newlines = select(bytes.substr(start, end - start), selected);
  if (is_whole_file && selected.empty()) return "";
  return encode(Summary{bytes.size(), std::min(bytes.find('\0'), bytes.size()), bytes.substr(0, start),
                        bytes.substr(end), newlines, selected});
}

bool FileSearch::is_done() const {
  using Wants = SearchOptions::Wants;
  const bool is_binary_and_told = verdict_.has_hidden_lines && binary_from_ != UINT64_MAX;
  return verdict_.selected_lines >= (options_.wants == Wants::any ? std::min<uint64_t>(options_.most_lines, 1)
                                                                  : options_.most_lines) ||
         is_binary_and_told;
}

void FileSearch::report_line(uint64_t number, std::string_view line, uint64_t end) {
  using Binary = SearchOptions::Binary;
  using Wants = SearchOptions::Wants;
  if (end >= binary_from_ && options_.binary == Binary::skip) return;
  ++verdict_.selected_lines;
  if (options_.wants == Wants::any || options_.wants == Wants::count) return;
  if (end >= binary_from_) return void(verdict_.has_hidden_lines = true);
  const auto show = [&](std::string_view text) {
    if (options_.binary == Binary::text || !options_.pattern.is_utf8 || is_utf8(text))
      return hit_(number, text);
    verdict_.has_hidden_lines = options_.binary == Binary::hide;
  };
  if (options_.wants == Wants::lines) return show(line);
  if (!options_.inverts) std::ranges::for_each(pattern_.matches_in(line), show);
}

void FileSearch::report(std::string_view selected, uint64_t offset) {
  for (Decoder in{selected}; !in.done() && !is_done();) {
    const auto newlines_before = in.next<uint64_t>();
    const auto end = in.next<uint64_t>();
    report_line(line_number_ + newlines_before, in.next<std::string_view>(), offset + end);
  }
}

void FileSearch::take_loose(std::string_view bytes, uint64_t offset, bool ends_line) {
  if (is_done() || (bytes.empty() && open_line_.empty())) return;
  if (open_line_.size() + bytes.size() > longest_line) throw PathError{"has a line of more than 1 GiB"};
  open_line_ += bytes;
  if (!ends_line) return;
  std::string selected;
  const uint64_t newlines = select(open_line_, selected);
  report(selected, offset + bytes.size() - open_line_.size());
  line_number_ += newlines;
  open_line_.clear();
}

void FileSearch::start(uint64_t size, bool has_holes) {
  verdict_ = {};
  size_ = size;
  position_ = 0;
  line_number_ = 1;
  binary_from_ = has_holes && options_.binary != SearchOptions::Binary::text ? 0 : UINT64_MAX;
  open_line_.clear();
}

void FileSearch::advance(uint64_t length) {
  position_ += length;
  if (position_ < size_) return;
  take_loose("", size_, true);
  // Whatever was found before, such a file counts as having no match.
  if (binary_from_ != UINT64_MAX && options_.binary == SearchOptions::Binary::skip && !is_done())
    verdict_ = {};
}

void FileSearch::take(std::string_view summary) {
  if (summary.empty()) return advance(size_);
  const auto piece = Decoder{summary}.next<Summary>();
  if (piece.first_nul < piece.length && options_.binary != SearchOptions::Binary::text)
    binary_from_ = std::min(binary_from_, (position_ + piece.first_nul) / grep_block * grep_block);
  take_loose(piece.head, position_, !piece.head.empty());
  report(piece.selected, position_ + piece.head.size());
  line_number_ += piece.newlines;
  take_loose(piece.tail, position_ + piece.length - piece.tail.size(), false);
  advance(piece.length);
}

void FileSearch::take_hole(const Part& hole) {
  const bool is_text = options_.binary == SearchOptions::Binary::text;
  const bool counts_empty_lines = options_.wants == SearchOptions::Wants::count &&
                                  pattern_.find_line("\n").has_value() != options_.inverts;
  if (is_text || counts_empty_lines) {
    hole.visit_bytes([&](std::string_view zeros) { take_loose(zeros, position_, !is_text); });
  } else {
    // It is a run of empty lines, of which one is as good as all.
    take_loose(std::string(std::min<uint64_t>(hole.length, 2), '\0'), position_, true);
  }
  advance(hole.length);
}

}  // namespace sf
