#include <archive.h>
#include <archive_entry.h>

#include <map>

#include "archive/format.hpp"

namespace sf {
namespace {

constexpr size_t newc_header_size = 110;
constexpr size_t binary_header_size = 26;

/// The size, without the name, of the header that `bytes` starts with; 0 if there is none.
size_t cpio_header_size(std::string_view bytes) {
  if (bytes.starts_with("070701") || bytes.starts_with("070702")) return newc_header_size;
  if (bytes.starts_with("070707")) return 76;
  if (bytes.starts_with("070727")) return 116;
  return bytes.starts_with("\xc7\x71") || bytes.starts_with("\x71\xc7") ? binary_header_size : 0;
}

uint32_t sum_of(std::string_view bytes) {
  uint32_t sum = 0;
  for (const char byte : bytes) sum += static_cast<unsigned char>(byte);
  return sum;
}

class CpioFormat final : public Format {
 public:
  CpioFormat(const Reading& reading, Input& input) : Format{reading} {
    handle_.check(archive_read_support_format_cpio(handle_.get()));
    handle_.open(input);
  }

  void before_header() override { handle_.start_recording(); }

  void correct(Member& member) override {
    const std::string_view header = handle_.stop_recording();
    Entry& entry = member.entry;
    if (member.has_warning || !is_like_the_first(header))
      throw Error{"the archive is damaged: a cpio header is malformed"};
    note_checksum(header, member);
    for (std::string* name : names_in(member)) reading_.convert(*name);
    if (cpio_header_size(header) != newc_header_size) link_by_more_than_inode(member);
    member.may_await_content = cpio_header_size(header) == newc_header_size && entry.is_file() &&
                               entry.size == 0 && archive_entry_nlink(member.header) > 1;
  }

  void see_content(std::string_view block) override {
    if (checksum_) sum_ += sum_of(block);
  }

  void end_member(const Entry& entry) override {
    if (checksum_ && *checksum_ != sum_)
      throw Error{entry.path, " is damaged: its cpio checksum does not match"};
  }

  void end_archive() override {
    // libarchive skips from a malformed header to the trailer without a warning.
    const std::string_view last = handle_.stop_recording();
    if (!last.substr(std::min(cpio_header_size(last), last.size())).starts_with("TRAILER!!!"))
      throw Error{"the archive is damaged: a cpio header is malformed"};
    handle_.expect_only_zeros(data_after_end);
  }

 private:
  /// In a binary archive, libarchive takes any bytes for the next header.
  bool is_like_the_first(std::string_view header) {
    const size_t size = cpio_header_size(header);
    if (!is_binary_) is_binary_ = size == binary_header_size;
    return size != 0 && size <= header.size() && is_binary_ == (size == binary_header_size);
  }

  /// libarchive ignores the checksums of the "crc" format.
  void note_checksum(std::string_view header, const Member& member) {
    constexpr size_t digits = 8;
    checksum_.reset();
    if (!header.starts_with("070702")) return;
    uint32_t checksum = 0;
    std::from_chars(header.data() + newc_header_size - digits, header.data() + newc_header_size, checksum,
                    16);
    const Entry& entry = member.entry;
    sum_ = sum_of(entry.target());
    // Some writers sum a symlink's target, and some do not. Only one name of a linked file has its content.
    const bool has_sum = entry.is_symlink()
                             ? checksum != 0
                             : entry.is_file() && (entry.size > 0 || archive_entry_nlink(member.header) < 2);
    if (has_sum) checksum_ = checksum;
  }

  /// The older formats cut inode numbers to 16 or 18 bits, so different files can share one.
  void link_by_more_than_inode(Member& member) {
    const Entry& entry = member.entry;
    member.link_to.clear();
    if (entry.is_directory() || archive_entry_nlink(member.header) < 2) return;
    const auto [first, is_new] =
        first_names_.try_emplace({archive_entry_dev(member.header), archive_entry_ino64(member.header),
                                  entry.attributes.mode, entry.size, entry.mtime.seconds},
                                 entry.path);
    if (!is_new) member.link_to = first->second;
  }

  std::optional<bool> is_binary_;
  std::optional<uint32_t> checksum_;
  uint32_t sum_ = 0;
  std::map<std::tuple<dev_t, int64_t, uint32_t, uint64_t, int64_t>, std::string> first_names_;
};

}  // namespace

std::unique_ptr<Format> open_cpio(const Reading& reading, Input& input) {
  return std::make_unique<CpioFormat>(reading, input);
}

}  // namespace sf
