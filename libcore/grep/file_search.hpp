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

/// Searches one file after another, each in parts, by the rules of GNU grep.
class FileSearch {
 public:
  using Hit = std::function<void(uint64_t line_number, std::string_view text)>;
  FileSearch(const SearchOptions& options, Hit hit)
      : options_{options}, pattern_{options.pattern}, hit_{std::move(hit)} {}

  /// Searches the lines that lie wholly within a part, on any thread.
  void prepare(Part& part) const;
  /// Takes the parts in order, and returns a verdict with a file's last. Throws PathError.
  std::optional<FileVerdict> take(const Part& part);

 private:
  /// From the first line that starts in the part to the last that ends in it.
  std::string_view inner_lines(const Part& part) const;
  /// Encodes where the selected lines lie.
  std::string select(std::string_view lines) const;
  void report(std::string_view lines, std::string_view selected, uint64_t offset);
  void report_line(std::string_view line, uint64_t end);
  void take_loose(std::string_view bytes, uint64_t offset, bool ends_line);
  void take_hole(const Part& part);
  bool is_done() const;
  std::string_view line_ends() const {
    return {"\n\0", options_.binary == SearchOptions::Binary::text ? 1U : 2U};
  }

  const SearchOptions& options_;
  LinePattern pattern_;
  Hit hit_;
  FileVerdict verdict_;
  uint64_t line_number_ = 0;
  /// The offset from which the file counts as binary.
  uint64_t binary_from_ = UINT64_MAX;
  /// The start of a line that goes on in the next part.
  std::string open_line_;
};

}  // namespace sf
