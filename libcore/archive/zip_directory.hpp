#pragma once

#include <vector>

#include "archive/input.hpp"

namespace sf {

/// A member as the central directory has it.
struct ZipRecord {
  /// Of the local header, in ZipDirectory::archive.
  uint64_t offset = 0;
  uint64_t compressed_size = 0;
  uint64_t size = 0;
  uint32_t crc = 0;
  uint32_t attributes = 0;
  uint16_t flags = 0;
  uint8_t system = 0;
  std::string name;
  /// From Info-ZIP's extra field; may be empty.
  std::string unicode_name;

  bool is_encrypted() const { return (flags & 1) != 0; }
  bool has_descriptor() const { return (flags & 8) != 0; }
  bool name_is_utf8() const { return (flags & 0x800) != 0; }
  bool is_from_unix() const { return system == 3; }
  /// FAT, HPFS, NTFS under both its numbers, and VFAT.
  bool is_from_windows() const {
    return system == 0 || system == 6 || system == 10 || system == 11 || system == 14;
  }
};

struct ZipDirectory {
  /// From where the offsets count, to the end of the last record.
  Region archive;
  uint64_t offset = 0;
  /// In the order of their offsets.
  std::vector<ZipRecord> records;
};

/// Throws unless `file` is one whole zip, perhaps after a launcher.
ZipDirectory read_zip_directory(const Region& file);

/// Throws unless the local header of the record with this index agrees with it, and the next record follows
/// its content. Takes the Unicode name from there if the record has none.
void check_local_header(ZipDirectory& directory, size_t index);

/// Whether `bytes` starts with a local header, and not just with its signature, as a program's code may.
bool starts_with_zip_member(std::string_view bytes);

/// Whether `file` is the last volume of a split zip, which may start in the middle of a member.
bool is_last_zip_volume(const Region& file);

}  // namespace sf
