#include <archive.h>
#include <archive_entry.h>

#include <map>
#include <set>

#include "archive/format.hpp"
#include "archive/tar_header.hpp"
#include "base/quoting.hpp"

namespace sf {
namespace {

constexpr size_t tar_end_marker_size = 2 * tar_block_size;
constexpr std::string_view xattr_key_prefix = "SCHILY.xattr.";
constexpr std::string_view continued_volume =
    "continues a file from another volume, and cannot be packed: unpack the volumes with tar -M";

/// GNU tar escapes only these two characters.
std::string unescaped_xattr_name(std::string_view key) {
  std::string name;
  while (!key.empty()) {
    const bool is_equals = key.starts_with("%3D");
    name += is_equals ? '=' : key.front();
    key.remove_prefix(is_equals || key.starts_with("%25") ? 3 : 1);
  }
  return name;
}

/// The kind of access list that a pax key holds, or 0.
int access_list_kind(std::string_view key) {
  if (key == "SCHILY.acl.access") return ARCHIVE_ENTRY_ACL_TYPE_ACCESS;
  if (key == "SCHILY.acl.default") return ARCHIVE_ENTRY_ACL_TYPE_DEFAULT;
  return key == "SCHILY.acl.ace" ? ARCHIVE_ENTRY_ACL_TYPE_NFS4 : 0;
}

/// libarchive reads whatever digits a value starts with, and gives up on a sparse map with a mere warning.
void check_pax_value(const PaxRecord& record) {
  const auto& [key, value] = record;
  if (value.empty() && key != "size") return;
  if (key == "atime" || key == "ctime") {
    pax_time(record);
  } else if (key == "GNU.sparse.map") {
    for (std::string_view rest = value; !rest.empty();) pax_number({key, take_until(rest, ',')});
  } else if (key == "size" || (key.starts_with("GNU.sparse.") && key != "GNU.sparse.name")) {
    const int64_t number = pax_number(record);
    if ((key == "GNU.sparse.major" && number > 1) || (key == "GNU.sparse.minor" && number > 1))
      throw Error{"a sparse file has an unknown format"};
  }
}

/// libarchive hides a member's type and its pax records, and reports damage and harmless names alike as
/// warnings, of which only the last survives. So the headers that it has consumed are read again here.
class TarFormat final : public Format {
 public:
  TarFormat(const Reading& reading, Input& input) : Format{reading} {
    handle_.check(archive_read_support_format_tar(handle_.get()));
    handle_.check(archive_read_set_format_option(handle_.get(), "tar", "read_concatenated_archives", "1"));
    handle_.open(input);
  }

  void before_header() override {
    handle_.start_recording();
    headers_start_ = handle_.position();
  }

  void correct(Member& member) override {
    const std::optional<TarHeader> header = read_headers();
    if (!header) throw Error{"the archive is damaged: a member has no header"};
    member.may_have_holes = true;
    pax_path_ = pax_link_ = {};
    pax_names_are_binary_ = false;
    for (const auto& [key, value] : globals_) {
      if (!std::ranges::contains(records_, key, &PaxRecord::key)) apply_global({key, value}, *header, member);
    }
    for (const PaxRecord& record : records_) apply(record, *header, member);
    unescape_xattr_names(member);
    set_name(member.entry.path, pax_path_);
    if (!member.link_to.empty() || header->type() == '1') set_name(member.link_to, pax_link_);
    if (member.entry.is_symlink()) set_name(std::get<LinkTarget>(member.entry.referent).path, pax_link_);
    check_type(header->type(), member);
  }

  void end_archive() override {
    if (read_headers() || !records_.empty() || zeros_ < tar_end_marker_size)
      throw Error{
          "the archive is cut short, or is a volume that another continues: it lacks tar's end marker"};
    // This also takes a compressed stream to its checksum.
    handle_.expect_only_zeros(data_after_end);
  }

 private:
  /// Reads the pax records in the recording, and returns the header of the member itself, if there is one.
  std::optional<TarHeader> read_headers() {
    std::string_view rest = handle_.stop_recording();
    const uint64_t end = handle_.position();
    records_.clear();
    zeros_ = end - headers_start_ - rest.size();
    for (bool awaits_member = false;;) {
      const size_t zeros = leading_zero_blocks(rest);
      if (zeros > 0 && awaits_member) throw Error{"the archive is damaged: a member has no header"};
      zeros_ += zeros;
      rest.remove_prefix(zeros);
      if (rest.size() < tar_block_size) return std::nullopt;
      if (zeros_ > 0) start_next_archive(end - rest.size());
      const TarHeader header{rest.substr(0, tar_block_size)};
      const char type = header.type();
      if (!std::string_view{"xXgLKAV"}.contains(type)) return header;
      rest.remove_prefix(tar_block_size);
      const std::string_view body = rest.substr(0, static_cast<size_t>(header.size()));
      if (type == 'x' || type == 'X') parse_pax_records(body, records_);
      if (type == 'g') read_globals(body);
      awaits_member |= type != 'g' && type != 'V';
      rest.remove_prefix(std::min(body.size() + -body.size() % tar_block_size, rest.size()));
    }
  }

  /// A header has come after zeros, at `offset`.
  void start_next_archive(uint64_t offset) {
    // Writers pad to a multiple of this, or not at all. A lost disk block rarely ends there.
    constexpr uint64_t usual_record_size = 5120;
    const uint64_t zeros = std::exchange(zeros_, 0);
    if (zeros < tar_end_marker_size)
      throw Error{"the archive is damaged: there are zeros in place of a header"};
    if (zeros > tar_end_marker_size && (offset - archive_start_) % usual_record_size != 0) {
      reading_.sink.skip(
          reading_.archive_name,
          concat("has ", zeros, " zeros at byte ", offset - zeros,
                 ": members are lost there, unless tars with an unusual block size were joined"));
    }
    archive_start_ = offset;
    globals_.clear();
  }

  void read_globals(std::string_view text) {
    std::vector<PaxRecord> records;
    parse_pax_records(text, records);
    for (const auto& [key, value] : records) {
      if (key == "GNU.volume.filename") throw Error{continued_volume};
      if (value.empty()) {
        globals_.erase(std::string{key});
      } else if (key == "size" || key.starts_with("GNU.sparse.")) {
        throw Error{"a global pax header sets \"", key, "\", which only a member's own header may"};
      } else {
        globals_[std::string{key}] = value;
      }
    }
  }

  /// libarchive ignores global headers.
  void apply_global(const PaxRecord& record, const TarHeader& header, Member& member) {
    const auto& [key, value] = record;
    if (key.starts_with(xattr_key_prefix)) {
      archive_entry_xattr_add_entry(member.header,
                                    unescaped_xattr_name(key.substr(xattr_key_prefix.size())).c_str(),
                                    value.data(), value.size());
    } else if (const int kind = access_list_kind(key)) {
      archive_entry_acl_from_text(member.header, std::string{value}.c_str(), kind);
    }
    apply(record, header, member);
  }

  /// An empty value leaves a field as the header has it.
  void apply(const PaxRecord& record, const TarHeader& header, Member& member) {
    const auto& [key, value] = record;
    if (key == "mtime") {
      member.entry.mtime = value.empty() ? Timestamp{header.mtime()} : pax_time(record);
    } else if (key == "uid") {
      archive_entry_set_uid(member.header, value.empty() ? header.uid() : pax_number(record));
    } else if (key == "gid") {
      archive_entry_set_gid(member.header, value.empty() ? header.gid() : pax_number(record));
    } else if (key == "path" || key == "linkpath" || key == "GNU.sparse.name" || key == "uname" ||
               key == "gname") {
      note_name(record, member);
    } else if (key == "hdrcharset") {
      pax_names_are_binary_ = value == "BINARY";
    } else if (key == "GNU.dumpdir") {
      report_renames(value, member);
    } else if (const int kind = access_list_kind(key)) {
      check_access_list(value, kind, member);
    } else {
      check_pax_value(record);
    }
  }

  /// libarchive leaves the escapes in a SCHILY key. Its own writer adds a key that it does decode.
  void unescape_xattr_names(Member& member) const {
    const auto is_escaped = [](const PaxRecord& record) {
      return record.key.starts_with(xattr_key_prefix) && record.key.contains('%');
    };
    if (std::ranges::none_of(records_, is_escaped)) return;
    std::multiset<std::pair<std::string, std::string>> xattrs;
    for (auto& xattr : xattrs_of(member.header)) xattrs.insert(std::move(xattr));
    std::set<std::string_view> keys;
    for (const PaxRecord& record : records_) keys.insert(record.key);
    for (const PaxRecord& record : records_) {
      if (!is_escaped(record)) continue;
      const std::string_view name = record.key.substr(xattr_key_prefix.size());
      xattrs.extract({std::string{name}, std::string{record.value}});
      if (!keys.contains(concat("LIBARCHIVE.xattr.", name)))
        xattrs.emplace(unescaped_xattr_name(name), record.value);
    }
    archive_entry_xattr_clear(member.header);
    for (const auto& [name, value] : xattrs)
      archive_entry_xattr_add_entry(member.header, name.c_str(), value.data(), value.size());
  }

  void note_name(const PaxRecord& record, Member& member) {
    const auto& [key, value] = record;
    if (!is_utf8(value)) member.has_warning = false;
    if (key == "linkpath") pax_link_ = value;
    // The path of a sparse file is a stand-in for readers that know no better.
    if (key == "GNU.sparse.name" ||
        (key == "path" && !std::ranges::contains(records_, "GNU.sparse.name", &PaxRecord::key)))
      pax_path_ = value;
  }

  void set_name(std::string& name, std::string_view from_pax) const {
    if (!from_pax.empty()) name = from_pax;
    if (reading_.charset != nullptr && (from_pax.empty() || pax_names_are_binary_ || !is_utf8(name)))
      reading_.convert(name);
  }

  void check_access_list(std::string_view text, int kind, Member& member) const {
    archive_entry* trial = archive_entry_new();
    const int result = archive_entry_acl_from_text(trial, std::string{text}.c_str(), kind);
    archive_entry_free(trial);
    if (result == ARCHIVE_OK) return;
    member.has_warning = false;
    archive_entry_acl_clear(member.header);
    reading_.sink.skip(member.entry.path, "its access list is malformed; it is packed without the list");
  }

  void check_type(char type, Member& member) {
    Entry& entry = member.entry;
    if (type == 'M') throw Error{continued_volume};
    if (type == 'D') return report_renames(read_listing(), member);
    if (type != '\0' && type != 'S' && (type < '0' || type > '7')) {
      member.why_left_out = concat("has the unknown tar type '", type, "'");
    } else if (type == '1' && member.link_to.empty()) {
      member.why_left_out = "is a hard link without a target";
    } else if (entry.is_file() && entry.size == 0 && entry.path.ends_with('/')) {
      // Old tars mark directories so, and libarchive misses it after a warning.
      entry.attributes.mode = entry.permissions() | S_IFDIR;
    }
  }

  std::string read_listing() {
    std::string listing;
    std::array<char, 4096> block;
    for (la_ssize_t size = 0; (size = archive_read_data(handle_.get(), block.data(), block.size())) != 0;) {
      if (size < 0) handle_.fail();
      listing.append(block.data(), static_cast<size_t>(size));
    }
    return listing;
  }

  /// A directory of a GNU incremental dump has a list of names, each after a letter. R is a rename's source.
  void report_renames(std::string_view listing, const Member& member) const {
    while (!listing.empty()) {
      if (!take_until(listing, '\0').starts_with('R')) continue;
      return reading_.sink.skip(member.entry.path,
                                "the incremental dump renames directories, which is not replayed");
    }
  }

  uint64_t archive_start_ = 0;
  uint64_t headers_start_ = 0;
  /// The zeros since the last header or content.
  uint64_t zeros_ = 0;
  std::map<std::string, std::string> globals_;

  // Of the current member.
  std::vector<PaxRecord> records_;
  std::string_view pax_path_;
  std::string_view pax_link_;
  bool pax_names_are_binary_ = false;
};

}  // namespace

std::unique_ptr<Format> open_tar(const Reading& reading, Input& input) {
  return std::make_unique<TarFormat>(reading, input);
}

}  // namespace sf
