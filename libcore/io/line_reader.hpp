#pragma once

#include "base/buffer.hpp"
#include "io/file.hpp"

namespace sf {

/// Splits input into lines. With newlines as the separator it drops CRs before them and byte-order marks.
class LineReader {
 public:
  LineReader(File file, char separator, size_t max_length);

  /// The next line, valid until the next call; nothing at the end.
  std::optional<std::string_view> next();
  /// The next line that is not empty.
  std::optional<std::string_view> next_filled();
  /// Whether next() would return without waiting for the writer any longer than this.
  bool ready(int milliseconds = 0);

  /// "NAME:NUMBER" of the line last returned.
  std::string position() const { return position_of(number_); }
  std::string position_of(uint64_t number) const { return concat(file_.name(), ": line ", number); }
  uint64_t line_number() const { return number_; }
  /// How many are left of a regular file, if they are like those so far. 0 for a pipe.
  uint64_t lines_to_come() const;
  /// Whether the line last returned ends where the input does, without a separator.
  bool is_unterminated() const { return is_unterminated_; }
  char separator() const { return separator_; }

 private:
  size_t find_separator();
  void refill();

  File file_;
  char separator_;
  size_t max_length_;
  Buffer buffer_;
  size_t start_ = 0;
  size_t searched_ = 0;
  uint64_t number_ = 0;
  uint64_t bytes_read_ = 0;
  bool ended_ = false;
  bool is_unterminated_ = false;
};

/// A list of paths, as -T reads it.
class PathList {
 public:
  PathList(File file, bool nul_separated);

  /// Skips empty lines. Throws Error if the input is not such a list.
  std::optional<std::string> next();
  LineReader& lines() { return lines_; }
  /// The path that a line names. Throws PathError if it is malformed.
  std::string path_of(std::string_view line) const;

 private:
  LineReader lines_;
};

}  // namespace sf
