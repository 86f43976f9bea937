#include "archive/archive_handle.hpp"

#include <archive.h>

#include "archive/tar_header.hpp"

namespace sf {

ArchiveHandle::ArchiveHandle() : archive_{archive_read_new()} {
  if (archive_ == nullptr) throw std::bad_alloc{};
}

ArchiveHandle::~ArchiveHandle() {
  archive_read_free(archive_);
}

template <class Read>
int64_t ArchiveHandle::deliver(const void** data, Read read) noexcept {
  try {
    const std::string_view block = read();
    *data = block.data();
    return static_cast<int64_t>(block.size());
  } catch (...) {
    input_error_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

void ArchiveHandle::open(Input& input) {
  input_ = &input;
  const auto read = [](archive*, void* context, const void** data) -> la_ssize_t {
    auto& self = *static_cast<ArchiveHandle*>(context);
    return self.deliver(data, [&] { return self.next_block(); });
  };
  check(archive_read_open(archive_, this, nullptr, read, nullptr));
}

void ArchiveHandle::open(const Region& region) {
  region_ = region;
  const auto read = [](archive*, void* context, const void** data) -> la_ssize_t {
    auto& self = *static_cast<ArchiveHandle*>(context);
    return self.deliver(data, [&]() -> std::string_view {
      self.region_block_ = self.region_.read_up_to(self.region_offset_, 64 * KiB);
      self.region_offset_ += self.region_block_.size();
      return self.region_block_;
    });
  };
  const auto seek = [](archive*, void* context, la_int64_t offset, int whence) -> la_int64_t {
    auto& self = *static_cast<ArchiveHandle*>(context);
    const uint64_t base = whence == SEEK_SET   ? 0
                          : whence == SEEK_CUR ? self.region_offset_
                                               : self.region_.size();
    const uint64_t target = base + static_cast<uint64_t>(offset);
    if (target > self.region_.size()) return ARCHIVE_FATAL;
    self.region_offset_ = target;
    return static_cast<la_int64_t>(target);
  };
  check(archive_read_set_seek_callback(archive_, seek));
  check(archive_read_open(archive_, this, nullptr, read, nullptr));
}

void ArchiveHandle::fail() const {
  if (input_error_) std::rethrow_exception(input_error_);
  const char* message = archive_error_string(archive_);
  throw Error{message != nullptr ? trimmed(message) : "the archive is damaged or cut short"};
}

void ArchiveHandle::check(int result) const {
  // Some of libarchive's readers take a failed read for the end.
  if (result != ARCHIVE_OK || input_error_) fail();
}

uint64_t ArchiveHandle::position() const {
  return static_cast<uint64_t>(std::max<la_int64_t>(archive_filter_bytes(archive_, -1), 0));
}

std::string_view ArchiveHandle::next_block() {
  constexpr size_t largest_recording = 256 * MiB;
  const uint64_t end = block_start_ + block_.size();
  const uint64_t consumed = std::min(position(), end);
  const size_t needed = end - recording_start_.value_or(consumed);
  if (needed > largest_recording) throw Error{"the archive is damaged: a header has no end"};
  if (needed <= block_.size()) {
    earlier_ = block_.substr(block_.size() - needed);
  } else {
    earlier_.erase(0, earlier_.size() + block_.size() - needed).append(block_);
  }
  if (recording_start_)
    *recording_start_ +=
        leading_zero_blocks(std::string_view{earlier_}.substr(0, consumed - *recording_start_));
  block_start_ = end;
  block_ = {};
  return block_ = input_->next();
}

std::string_view ArchiveHandle::given(uint64_t first, uint64_t end) {
  if (first >= block_start_) return block_.substr(first - block_start_, end - first);
  joined_.assign(earlier_, earlier_.size() - (block_start_ - first), end - first);
  if (end > block_start_) joined_ += block_.substr(0, end - block_start_);
  return joined_;
}

void ArchiveHandle::start_recording() {
  recording_start_ = position();
}

std::string_view ArchiveHandle::stop_recording() {
  return given(*std::exchange(recording_start_, std::nullopt), position());
}

uint64_t ArchiveHandle::expect_only_zeros(std::string_view complaint) {
  uint64_t count = 0;
  std::string_view rest = given(position(), block_start_ + block_.size());
  do {
    if (!is_all_zeros(rest)) throw Error{complaint};
    count += rest.size();
    rest = input_->next();
  } while (!rest.empty());
  return count;
}

}  // namespace sf
