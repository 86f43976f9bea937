// The formats that libarchive reads with little help: mostly, it does not notice where they should end.

#include <archive.h>

#include "archive/format.hpp"
#include "base/coding.hpp"
#include "base/quoting.hpp"

namespace sf {
namespace {

class ArFormat final : public Format {
 public:
  ArFormat(const Reading& reading, Input& input) : Format{reading} {
    handle_.check(archive_read_support_format_ar(handle_.get()));
    handle_.open(input);
  }

  void correct(Member& member) override {
    const std::string& name = member.entry.path;
    member.is_index = name == "/" || name == "//" || name == "/SYM64/" || name.starts_with("__.SYMDEF");
    Format::correct(member);
  }

  void end_archive() override { handle_.expect_only_zeros("the ar archive is cut short within a header"); }
};

class LhaFormat final : public Format {
 public:
  LhaFormat(const Reading& reading, Input& input) : Format{reading} {
    handle_.check(archive_read_support_format_lha(handle_.get()));
    // This reader fails at a name that it cannot convert itself.
    if (reading.charset != nullptr)
      handle_.check(archive_read_set_format_option(handle_.get(), "lha", "hdrcharset",
                                                   reading.charset->name().c_str()));
    handle_.open(input);
  }

  void end_archive() override {
    if (handle_.expect_only_zeros(data_after_end) == 0)
      throw Error{"the lha archive is cut short: it lacks its end marker"};
  }
};

class SevenZipFormat final : public Format {
 public:
  SevenZipFormat(const Reading& reading, const Region& region) : Format{reading} {
    const std::string start = region.read(0, start_header_size);
    if (crc_of(start.substr(12)) != load<uint32_t>(&start[8]))
      throw Error{"the 7z archive is damaged: a header's CRC does not match"};
    const Region from_directory = region.part(start_header_size).part(load<uint64_t>(&start[12]));
    const auto directory_size = load<uint64_t>(&start[20]);
    if (from_directory.size() < directory_size)
      throw Error{"the 7z archive is cut short, or is one volume of several: join those with cat"};
    if (!from_directory.part(directory_size).is_all_zeros()) throw Error{data_after_end};
    is_empty_ = directory_size == 0;
    handle_.check(archive_read_support_format_7zip(handle_.get()));
    handle_.open(region);
  }

  bool is_empty() const override { return is_empty_; }

  void correct(Member& member) override {
    // libarchive notes a wrong CRC of a symlink's target, and then returns success.
    if (member.entry.is_symlink() && archive_errno(handle_.get()) != 0) member.has_warning = true;
    Format::correct(member);
  }

 private:
  static constexpr size_t start_header_size = 32;

  bool is_empty_ = false;
};

class CabFormat final : public Format {
 public:
  CabFormat(const Reading& reading, const Region& region) : Format{reading} {
    enum : uint8_t { has_previous = 1, has_next = 2, has_reserve = 4 };
    constexpr size_t signed_header_size = 52;
    const std::string header = region.read(0, 36);
    const auto flags = load<uint16_t>(&header[30]);
    uint64_t size = load<uint32_t>(&header[8]);
    if ((flags & (has_previous | has_next)) != 0) throw Error{one_of_several_volumes};
    if (size > region.size()) throw Error{"the cab archive is cut short"};
    // The reserve of a signed cabinet has the offset and size of the signature that follows it.
    if (const std::string longer = region.read_up_to(0, signed_header_size);
        (flags & has_reserve) != 0 && longer.size() == signed_header_size &&
        load<uint32_t>(&longer[44]) == size)
      size += load<uint32_t>(&longer[48]);
    if (!region.part(size).is_all_zeros()) throw Error{data_after_end};
    handle_.check(archive_read_support_format_cab(handle_.get()));
    handle_.open(region);
  }

  void correct(Member& member) override {
    // libarchive leaves the separators after a byte that is not ASCII.
    std::string& path = member.entry.path;
    replace_backslashes(path, is_utf8(path) ? nullptr : reading_.charset);
    Format::correct(member);
  }
};

class IsoFormat final : public Format {
 public:
  IsoFormat(const Reading& reading, const Region& region) : Format{reading} {
    constexpr uint64_t sector_size = 2048;
    constexpr std::string_view primary_volume = "\1CD001";
    uint64_t size = 0;
    for (uint64_t sector = 16; sector < 32; ++sector) {
      const std::string descriptor = region.read_up_to(sector * sector_size, sector_size);
      if (descriptor.size() < sector_size) break;
      if (size == 0 && descriptor.starts_with(primary_volume))
        size = load<uint32_t>(&descriptor[80]) * sector_size;
      // The ISO 9660 side of such an image may hold no more than a note that says so.
      if (descriptor.starts_with(std::string_view{"\0NSR0", 5}))
        reading.sink.skip(reading.archive_name, "its UDF file system is left out, and may hold other files");
    }
    if (size == 0 || size > region.size()) throw Error{"the ISO image is damaged or cut short"};
    if (!region.part(size).is_all_zeros())
      reading.sink.skip(reading.archive_name, "what follows its ISO 9660 file system is left out");
    handle_.check(archive_read_support_format_iso9660(handle_.get()));
    handle_.open(region);
  }

  void correct(Member& member) override {
    // libarchive leaves off the zeros at the end of a zisofs file.
    member.may_have_holes = true;
    Format::correct(member);
  }
};

class XarFormat final : public Format {
 public:
  XarFormat(const Reading& reading, const Region& region) : Format{reading} {
    handle_.check(archive_read_support_format_xar(handle_.get()));
    handle_.open(region);
  }
};

}  // namespace

std::unique_ptr<Format> open_ar(const Reading& reading, Input& input) {
  return std::make_unique<ArFormat>(reading, input);
}

std::unique_ptr<Format> open_lha(const Reading& reading, Input& input) {
  return std::make_unique<LhaFormat>(reading, input);
}

std::unique_ptr<Format> open_7z(const Reading& reading, const Region& region) {
  return std::make_unique<SevenZipFormat>(reading, region);
}

std::unique_ptr<Format> open_cab(const Reading& reading, const Region& region) {
  return std::make_unique<CabFormat>(reading, region);
}

std::unique_ptr<Format> open_iso(const Reading& reading, const Region& region) {
  return std::make_unique<IsoFormat>(reading, region);
}

std::unique_ptr<Format> open_xar(const Reading& reading, const Region& region) {
  return std::make_unique<XarFormat>(reading, region);
}

}  // namespace sf
