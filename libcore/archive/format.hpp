#pragma once

#include "archive/archive_handle.hpp"
#include "archive/charset.hpp"
#include "pack/pack.hpp"

struct archive_entry;

namespace sf {

/// What libarchive made of a member, for its Format to correct.
struct Member {
  archive_entry* header = nullptr;
  /// The extended attributes are taken from `header` after the correction.
  Entry entry;
  std::string link_to;
  /// libarchive warned. That counts as damage, unless the format knows a harmless cause and clears this.
  bool has_warning = false;
  bool may_have_holes = false;
  /// It is one name of a file, and a later one may bring the content.
  bool may_await_content = false;
  /// It belongs to the format's own structure, and is neither packed nor reported.
  bool is_index = false;
  /// If set, the member is reported with this cause, and not packed.
  std::string why_left_out;
};

/// What the reading of one archive shares.
struct Reading {
  ArchiveHandle& handle;
  MemberSink& sink;
  const std::string& archive_name;
  /// Null if names keep their bytes.
  const Charset* charset;

  /// Applies the charset to a name. One that is not in that set is reported, and keeps its bytes.
  void convert(std::string& name) const;
  /// Applies it to those names of a member that are not UTF-8 already.
  void convert_legacy_names(Member& member) const;
};

/// Opens the handle for one format when it is made, and then makes up for what libarchive does not check or
/// gets wrong there. Damage is thrown as an Error.
class Format {
 public:
  explicit Format(const Reading& reading) : reading_{reading}, handle_{reading.handle} {}
  Format(const Format&) = delete;
  virtual ~Format() = default;

  /// libarchive does not recognise every archive that has no members.
  virtual bool is_empty() const { return false; }
  virtual void before_header() {}
  virtual void correct(Member& member) { reading_.convert_legacy_names(member); }
  /// Gets all content of every member, packed or not, before end_member().
  virtual void see_content(std::string_view /*block*/) {}
  virtual void end_member(const Entry& /*entry*/) {}
  virtual void end_archive() {}

 protected:
  const Reading& reading_;
  ArchiveHandle& handle_;
};

std::unique_ptr<Format> open_tar(const Reading& reading, Input& input);
std::unique_ptr<Format> open_cpio(const Reading& reading, Input& input);
std::unique_ptr<Format> open_ar(const Reading& reading, Input& input);
std::unique_ptr<Format> open_lha(const Reading& reading, Input& input);
std::unique_ptr<Format> open_warc(const Reading& reading, Input& input);
/// `region` includes any launcher.
std::unique_ptr<Format> open_zip(const Reading& reading, const Region& region);
std::unique_ptr<Format> open_rar(const Reading& reading, const Region& region);
std::unique_ptr<Format> open_7z(const Reading& reading, const Region& region);
std::unique_ptr<Format> open_cab(const Reading& reading, const Region& region);
std::unique_ptr<Format> open_iso(const Reading& reading, const Region& region);
std::unique_ptr<Format> open_xar(const Reading& reading, const Region& region);

inline constexpr std::string_view data_after_end = "there is more data after the archive's end";
inline constexpr std::string_view one_of_several_volumes =
    "is one volume of several, which cannot be packed: unpack them with the tool that made them";
inline constexpr std::string_view needs_password =
    "is encrypted, and cannot be packed: unpack the archive with its password";

/// Continues the CRC-32 of zip, rar and 7z, which starts as 0.
uint32_t crc_of(std::string_view bytes, uint32_t crc = 0);

/// Its own name, and those that it links to.
std::vector<std::string*> names_in(Member& member);

Xattrs xattrs_of(archive_entry* header);

}  // namespace sf
