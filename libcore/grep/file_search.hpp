#pragma once

#include "grep/pattern.hpp"
#include "read/reader.hpp"

namespace sf {

struct SearchOptions {
  PatternOptions pattern;
  bool inverts = false;
  /// What is wanted of the lines that are selected.
  enum class Wants : uint8_t { any, count, lines, matches } wants = Wants::lines;
  bool numbers_lines = false;
  enum class Binary : uint8_t { hide, text, skip } binary = Binary::hide;
  /// In each file.
  uint64_t most_lines = UINT64_MAX;
};

struct FileVerdict {
  uint64_t selected_lines = 0;
  /// Lines that were selected have been left out, since they are not text.
  bool has_hidden_lines = false;
};

/// Searches one file after another, each in pieces, by the rules of GNU grep.
class FileSearch {
 public:
  using Hit = std::function<void(uint64_t line_number, std::string_view text)>;
  FileSearch(const SearchOptions& options, Hit hit)
      : options_{options}, pattern_{options.pattern}, hit_{std::move(hit)} {}

  /// All that a search needs of a piece, wherever in a file it lies: its selected lines, and the parts of
  /// lines at its ends. It is empty for a whole file with no selected line. Any thread may call this. Throws
  /// PathError.
  std::string summarize(std::string_view bytes, bool is_whole_file) const;

  /// GNU grep takes a file with holes for binary from its start.
  void start(uint64_t size, bool has_holes);
  /// These two take the pieces in order, and throw PathError.
  void take(std::string_view summary);
  void take_hole(const Part& hole);
  /// Set once all of the file has been taken.
  std::optional<FileVerdict> verdict() const {
    return position_ == size_ ? std::optional{verdict_} : std::nullopt;
  }

 private:
  /// Encodes the selected lines, and returns how many newlines there were.
  uint64_t select(std::string_view lines, std::string& selected) const;
  void report(std::string_view selected, uint64_t offset);
  void report_line(uint64_t number, std::string_view line, uint64_t end);
  void take_loose(std::string_view bytes, uint64_t offset, bool ends_line);
  void advance(uint64_t length);
  bool is_done() const;
  std::string_view line_ends() const {
    return {"\n\0", options_.binary == SearchOptions::Binary::text ? 1U : 2U};
  }

  const SearchOptions& options_;
  LinePattern pattern_;
  Hit hit_;
  FileVerdict verdict_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
  uint64_t line_number_ = 0;
  /// The offset from which the file counts as binary.
  uint64_t binary_from_ = UINT64_MAX;
  /// The start of a line that goes on in the next piece.
  std::string open_line_;
};

}  // namespace sf
