#include <archive.h>
#include <archive_entry.h>

#include "archive/format.hpp"
#include "archive/zip_directory.hpp"
#include "base/quoting.hpp"

namespace sf {
namespace {

/// libarchive takes names from the local headers alone, so the directory is read here as well.
/// Both go through the members in the order of their offsets.
class ZipFormat final : public Format {
 public:
  ZipFormat(const Reading& reading, const Region& region)
      : Format{reading}, directory_{read_zip_directory(region)} {
    for (const ZipRecord& record : directory_.records) {
      if (record.is_encrypted()) throw Error{record.name, " ", needs_password};
    }
    if (directory_.records.empty()) return;
    handle_.check(archive_read_support_format_zip_seekable(handle_.get()));
    handle_.check(archive_read_set_format_option(handle_.get(), "zip", "mac-ext", nullptr));
    handle_.open(directory_.archive);
  }

  bool is_empty() const override { return directory_.records.empty(); }

  void before_header() override {
    if (next_ < directory_.records.size()) check_local_header(directory_, next_);
  }

  void correct(Member& member) override {
    if (next_ == directory_.records.size())
      throw Error{"the zip archive has more members than its directory"};
    const ZipRecord& record = directory_.records[next_++];
    Entry& entry = member.entry;
    if (record.name_is_utf8() && !is_utf8(record.name)) member.has_warning = false;
    entry.path = path_of(record);
    // libarchive verifies only content that it is asked for.
    if ((record.size == 0 || entry.is_symlink()) &&
        (entry.target().size() != record.size || crc_of(entry.target()) != record.crc))
      throw Error{entry.path, " is damaged: its CRC does not match"};
    if (entry.is_symlink()) {
      if (!record.name_is_utf8()) reading_.convert(std::get<LinkTarget>(entry.referent).path);
      return;
    }
    correct_type(record, entry);
    if (entry.is_file()) entry.size = record.size;
    if (record.size > 0 && !S_ISREG(archive_entry_mode(member.header))) {
      entry.size = 0;
      member.why_left_out = "has content, but is not marked as a regular file";
    }
  }

  void end_archive() override {
    if (next_ != directory_.records.size())
      throw Error{"the zip archive has fewer members than its directory"};
  }

 private:
  /// libarchive takes a final backslash for a slash if the name is UTF-8, whatever system it comes from.
  static void correct_type(const ZipRecord& record, Entry& entry) {
    if (!record.name.ends_with('\\')) return;
    if (entry.path.ends_with('/')) {
      entry.attributes.mode = entry.permissions() | S_IFDIR | 0111;
    } else if (record.is_from_unix() && S_ISREG(record.attributes >> 16)) {
      entry.attributes.mode = record.attributes >> 16;
    }
  }

  std::string path_of(const ZipRecord& record) const {
    std::string path = record.unicode_name.empty() ? record.name : record.unicode_name;
    const bool is_legacy = record.unicode_name.empty() && !(record.name_is_utf8() && is_utf8(path));
    // As for unzip, a name with a slash shows that its writer separates with slashes.
    const bool has_guessed = record.is_from_windows() && !path.contains('/') &&
                             replace_backslashes(path, is_legacy ? reading_.charset : nullptr);
    if (has_guessed && !std::exchange(has_noted_guess_, true))
      reading_.sink.note(concat(reading_.archive_name, ": a backslash in ", path,
                                " may be a separator or a part of a character; --charset settles that"));
    if (is_legacy) reading_.convert(path);
    return path;
  }

  ZipDirectory directory_;
  size_t next_ = 0;
  mutable bool has_noted_guess_ = false;
};

}  // namespace

std::unique_ptr<Format> open_zip(const Reading& reading, const Region& region) {
  return std::make_unique<ZipFormat>(reading, region);
}

}  // namespace sf
