#include <archive.h>
#include <sys/mman.h>

#include <cctype>

#include "archive/format.hpp"

namespace sf {
namespace {

/// All of an input as one piece of memory, which a temporary file backs.
class MappedCopy {
 public:
  explicit MappedCopy(Input& input) {
    const File copy = File::temporary();
    for (std::string_view block; !(block = input.next()).empty();) copy.write(block);
    size_ = copy.size();
    address_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, copy.descriptor(), 0);
    if (address_ == MAP_FAILED) throw IoError{"map", copy.name(), errno};
  }
  MappedCopy(const MappedCopy&) = delete;
  ~MappedCopy() { ::munmap(address_, size_); }

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_;
  size_t size_;
};

std::string_view warc_field(std::string_view header, std::string_view name) {
  const auto lower_case = [](unsigned char letter) { return std::tolower(letter); };
  while (!header.empty()) {
    std::string_view line = take_until(header, '\n');
    const std::string_view key = take_until(line, ':');
    if (std::ranges::equal(key, name, {}, lower_case, lower_case)) return trimmed(line);
  }
  return {};
}

/// libarchive takes a cut for the end, and passes over records that it has no file name for.
/// It also loses its place in a record that spans two blocks, so it is given all as one.
class WarcFormat final : public Format {
 public:
  WarcFormat(const Reading& reading, Input& input) : Format{reading}, copy_{input} {
    for (std::string_view rest = copy_.bytes(); !is_all_zeros(rest);) rest.remove_prefix(walk_record(rest));
    handle_.check(archive_read_support_format_warc(handle_.get()));
    handle_.check(archive_read_open_memory(handle_.get(), copy_.bytes().data(), records_size_));
  }

  void end_member(const Entry& /*entry*/) override { --unread_records_; }

  void end_archive() override {
    if (unread_records_ > 0)
      reading_.sink.skip(reading_.archive_name,
                         concat(counted(unread_records_, "record"), " without a file name left out"));
    if (has_digests_) reading_.sink.skip(reading_.archive_name, "its digests are not verified");
  }

 private:
  /// Returns the size of the record that `rest` starts with.
  size_t walk_record(std::string_view rest) {
    constexpr std::string_view blank_line = "\r\n\r\n";
    const std::string_view header = rest.substr(0, rest.find(blank_line));
    size_t length = 0;
    if (!header.starts_with("WARC/") || !parse_number(warc_field(header, "Content-Length"), length) ||
        length > rest.size())
      throw Error{"the WARC archive is damaged or cut short"};
    const size_t content_end = header.size() + blank_line.size() + length;
    if (content_end > rest.size() || !rest.substr(content_end).starts_with(blank_line))
      throw Error{"the WARC archive is damaged or cut short"};
    // That type describes the archive itself.
    if (warc_field(header, "WARC-Type") != "warcinfo") ++unread_records_;
    has_digests_ |= !warc_field(header, "WARC-Block-Digest").empty() ||
                    !warc_field(header, "WARC-Payload-Digest").empty();
    records_size_ += content_end + blank_line.size();
    return content_end + blank_line.size();
  }

  MappedCopy copy_;
  size_t records_size_ = 0;
  uint64_t unread_records_ = 0;
  bool has_digests_ = false;
};

}  // namespace

std::unique_ptr<Format> open_warc(const Reading& reading, Input& input) {
  return std::make_unique<WarcFormat>(reading, input);
}

}  // namespace sf
