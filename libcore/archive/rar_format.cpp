#include <archive.h>

#include "archive/format.hpp"
#include "archive/rar_directory.hpp"

namespace sf {
namespace {

/// libarchive takes a cut for the end, and skips the CRCs of symlinks and of stored rar 4 members.
class RarFormat final : public Format {
 public:
  RarFormat(const Reading& reading, const Region& region)
      : Format{reading},
        records_{read_rar_directory(region)},
        is_rar5_{region.read(0, rar5_signature.size()) == rar5_signature} {
    handle_.check(is_rar5_ ? archive_read_support_format_rar5(handle_.get())
                           : archive_read_support_format_rar(handle_.get()));
    handle_.open(region);
  }

  void correct(Member& member) override {
    if (next_ == records_.size()) throw Error{"the rar archive is damaged: a member has no header"};
    const RarRecord& record = records_[next_++];
    Entry& entry = member.entry;
    expected_crc_ = entry.is_file() || entry.is_symlink() ? record.crc : std::nullopt;
    crc_ = crc_of(entry.target());
    // libarchive puts the second of the minute there.
    if (!is_rar5_ && entry.mtime.nanoseconds < 100) entry.mtime.nanoseconds = 0;
    if (record.is_reference || !member.link_to.empty()) entry.size = 0;
    if (record.is_reference)
      member.why_left_out = "is a reference to an identical member, which cannot be followed";
    if (record.has_ntfs_data)
      reading_.sink.skip(entry.path, "is packed without its NTFS streams and access list");
    Format::correct(member);
  }

  void see_content(std::string_view block) override { crc_ = crc_of(block, crc_); }

  void end_member(const Entry& entry) override {
    if (expected_crc_ && *expected_crc_ != crc_)
      throw Error{entry.path, " is damaged: its CRC does not match"};
  }

  void end_archive() override {
    if (next_ != records_.size()) throw Error{"the rar archive has members that cannot be read"};
  }

 private:
  std::vector<RarRecord> records_;
  bool is_rar5_;
  size_t next_ = 0;
  std::optional<uint32_t> expected_crc_;
  uint32_t crc_ = 0;
};

}  // namespace

std::unique_ptr<Format> open_rar(const Reading& reading, const Region& region) {
  return std::make_unique<RarFormat>(reading, region);
}

}  // namespace sf
