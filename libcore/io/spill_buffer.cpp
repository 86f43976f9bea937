#include "io/spill_buffer.hpp"

#include "base/coding.hpp"
#include "base/limits.hpp"

namespace sf {

void SpillBuffer::append(std::string_view bytes) {
  // Each doubling would copy it to fresh pages. Those that are never used cost nothing.
  if (tail_.size() + bytes.size() > tail_.capacity() && tail_.size() >= 256 * KiB)
    tail_.reserve(affordable_room(budget_ + bytes.size() + 64 * KiB));
  tail_ += bytes;
  if (tail_.size() <= budget_) return;
  if (!file_) file_ = File::temporary();
  file_.write_at(written_, tail_);
  written_ += tail_.size();
  tail_.clear();
}

void SpillBuffer::add_record(std::string_view record) {
  append(bytes_of(static_cast<uint32_t>(record.size())));
  append(record);
}

void SpillBuffer::read(uint64_t offset, char* into, size_t length) const {
  const size_t from_file = offset < written_ ? std::min<uint64_t>(length, written_ - offset) : 0;
  if (from_file > 0 && file_.read_at(offset, into, from_file) != from_file)
    throw IoError{"read", file_.name(), EIO};
  if (from_file < length) tail_.copy(into + from_file, length - from_file, offset + from_file - written_);
}

void SpillBuffer::visit(const std::function<void(std::string_view)>& take) const {
  std::string piece;
  for (uint64_t offset = 0; offset < written_; offset += piece.size()) {
    piece.resize(std::min(written_ - offset, MiB));
    read(offset, piece.data(), piece.size());
    take(piece);
  }
  take(tail_);
}

std::string_view SpillBuffer::RecordReader::take(size_t length) {
  if (at_ + length > window_start_ + window_.size()) {
    window_start_ = at_;
    window_.resize(std::min<uint64_t>(std::max<size_t>(length, 32 * KiB), end_ - at_));
    source_->read(at_, window_.data(), window_.size());
  }
  at_ += length;
  return {window_.data() + (at_ - length - window_start_), length};
}

std::optional<std::string_view> SpillBuffer::RecordReader::next() {
  if (at_ == end_) return std::nullopt;
  return take(load<uint32_t>(take(sizeof(uint32_t))));
}

}  // namespace sf
