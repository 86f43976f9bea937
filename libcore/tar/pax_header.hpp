#pragma once

#include "base/entry.hpp"

namespace sf {

inline constexpr size_t tar_block = 512;
inline size_t tar_padding(uint64_t size) {
  return (tar_block - size % tar_block) % tar_block;
}

/// A stretch of a sparse file that is not a hole.
struct DataRun {
  uint64_t offset;
  uint64_t length;
};

struct TarMember {
  const Entry& entry;
  /// If set, the member is a hard link to this path.
  std::string_view link_to;
  /// If set, only these parts of the file follow the header.
  const std::vector<DataRun>* sparse = nullptr;
};

/// Appends all that comes before a member's data, which depends on nothing but the member.
/// Returns how many bytes of data must follow.
uint64_t append_tar_header(std::string& out, const TarMember& member);

}  // namespace sf
