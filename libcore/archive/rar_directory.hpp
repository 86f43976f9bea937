#pragma once

#include <vector>

#include "archive/input.hpp"

namespace sf {

/// What libarchive does not pass on from the header of a rar member.
struct RarRecord {
  std::optional<uint32_t> crc;
  /// It stands for a copy of another member, and has no content of its own.
  bool is_reference = false;
  /// It has an NTFS stream or access list.
  bool has_ntfs_data = false;
};

inline constexpr std::string_view rar4_signature{"Rar!\x1a\x07\0", 7};
inline constexpr std::string_view rar5_signature{"Rar!\x1a\x07\x01\0", 8};

/// Whether `bytes` starts with a signature and a header, and not just with the former, as a program's code
/// may.
bool starts_with_rar(std::string_view bytes);

/// Walks all headers. Throws unless the archive is whole, in one volume and not encrypted.
std::vector<RarRecord> read_rar_directory(const Region& archive);

}  // namespace sf
