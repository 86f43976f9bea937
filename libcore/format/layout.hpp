#pragma once

#include "base/coding.hpp"

namespace sf {

struct RangeChecksum {
  uint64_t offset = 0;
  uint32_t length = 0;
  uint32_t checksum = 0;

  bool operator==(const RangeChecksum&) const = default;
};
void fields(auto& io, Is<RangeChecksum> auto& r) {
  io(r.offset, r.length, r.checksum);
}
/// Of a file's bytes, in order. What no range covers is zeros.
using ContentChecksums = std::vector<RangeChecksum>;

/// Where a file that is not packed here lies at its origin. Entry::layout() gives it, encoded.
struct Layout {
  enum class Kind : uint8_t { none, file, object, store };
  Kind kind = Kind::none;

  /// Of a file or an object: its path beneath the origin, and what tells whether it has changed.
  std::string path;
  Timestamp mtime;
  uint64_t identity = 0;  ///< see source_identity
  uint32_t stamp = 0;
  std::string etag;

  /// Of a file in a store: the start of the store's id, and the file's node and content there.
  uint64_t store = 0;
  NodeId node;
  ChunkId chunk;
  uint32_t checksum = 0;  ///< see find_layout_checksum
  ExtentListId extents;

  /// Throws DamageError.
  static Layout decode(std::string_view encoded);
  std::string encode() const;
};

void fields(auto& io, Is<Layout> auto& r) {
  io(r.kind);
  if (r.kind == Layout::Kind::file) io(r.path, r.mtime, r.identity, r.stamp);
  if (r.kind == Layout::Kind::object) io(r.path, r.etag);
  if (r.kind == Layout::Kind::store) io(r.store, r.node, r.chunk, r.checksum, r.extents);
}

inline Layout Layout::decode(std::string_view encoded) {
  return Decoder{encoded}.next<Layout>();
}
inline std::string Layout::encode() const {
  return sf::encode(*this);
}

}  // namespace sf
