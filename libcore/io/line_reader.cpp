#include "io/line_reader.hpp"

#include <poll.h>

#include "base/entry_path.hpp"
#include "base/quoting.hpp"

namespace sf {

LineReader::LineReader(File file, char separator, size_t max_length)
    : file_{std::move(file)}, separator_{separator}, max_length_{max_length} {}

size_t LineReader::find_separator() {
  const size_t found = buffer_.view().find(separator_, searched_);
  searched_ = std::min(found, buffer_.size());
  return found;
}

void LineReader::refill() {
  const size_t kept = buffer_.size() - start_;
  if (kept > max_length_)
    throw Error{position_of(number_ + 1), ": longer than the limit of ", max_length_, " bytes"};
  if (start_ > 0) std::memmove(buffer_.data(), buffer_.data() + start_, kept);
  searched_ -= std::exchange(start_, 0);
  buffer_.resize(kept);
  constexpr size_t step = 64 * KiB;
  const size_t got = file_.read_some(buffer_.extend(step), step);
  buffer_.resize(kept + got);
  ended_ = got == 0;
  bytes_read_ += got;
}

std::optional<std::string_view> LineReader::next() {
  while (find_separator() == std::string_view::npos && !ended_) refill();
  if (start_ == buffer_.size()) return std::nullopt;
  std::string_view line = buffer_.view(start_, searched_ - start_);
  is_unterminated_ = searched_ == buffer_.size();
  start_ = searched_ = std::min(searched_ + 1, buffer_.size());
  ++number_;
  if (separator_ != '\n') return line;
  // Lists that were concatenated carry a mark at the start of each part.
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::optional<std::string_view> LineReader::next_filled() {
  std::optional<std::string_view> line = next();
  while (line && line->empty()) line = next();
  return line;
}

uint64_t LineReader::lines_to_come() const {
  const struct stat status = file_.status();
  const uint64_t taken = bytes_read_ - (buffer_.size() - start_);
  if (!S_ISREG(status.st_mode) || number_ == 0 || std::cmp_less(status.st_size, taken)) return 0;
  return (status.st_size - taken) / (taken / number_);
}

bool LineReader::ready(int milliseconds) {
  while (find_separator() == std::string_view::npos && !ended_) {
    pollfd input{file_.descriptor(), POLLIN, 0};
    if (::poll(&input, 1, milliseconds) <= 0) return false;
    refill();
  }
  return true;
}

// Quoting takes up to four bytes for one.
PathList::PathList(File file, bool nul_separated)
    : lines_{std::move(file), nul_separated ? '\0' : '\n', 4 * EntryPath::max_length + 8} {}

std::string PathList::path_of(std::string_view line) const {
  if (lines_.separator() == '\0') return std::string{line};
  if (line.contains('\0')) {
    throw PathError{"contains a NUL byte: use -0 for a NUL-separated list, and convert UTF-16 to UTF-8"};
  }
  return line.starts_with('"') ? c_unquote(line) : std::string{line};
}

std::optional<std::string> PathList::next() {
  const std::optional<std::string_view> line =
      lines_.separator() == '\0' ? lines_.next() : lines_.next_filled();
  if (!line) return std::nullopt;
  if (lines_.separator() == '\n' && lines_.line_number() == 1 && lines_.is_unterminated() &&
      line->contains('\r'))
    throw Error{lines_.position(), ": its lines end with CR alone; save the list with LF or CRLF"};
  try {
    return path_of(*line);
  } catch (const PathError& error) {
    throw Error{lines_.position(), ": ", error.what()};
  }
}

}  // namespace sf
