#pragma once

#include "format/hooks.hpp"
#include "io/metadata.hpp"
#include "io/tree_walker.hpp"

namespace sf {

/// A name that was read, and waits for its commit.
struct PendingChange {
  Entry entry;
  std::vector<Extent> extents;
  /// If set, the entry is another name of the node at this path.
  std::string link_to;
  /// A link that brings the node's content, as the last one in a cpio archive does.
  bool link_has_content = false;
  /// The link's target is in the store, and may yet come anew in this archive.
  bool link_waits = false;
  /// The stored name is a hard link to what is now another file.
  bool must_unlink = false;
  /// The path on disk, if there is one.
  std::string source;
  SourceState state;
};
void fields(auto& io, Is<PendingChange> auto& c) {
  io(c.entry, c.extents, c.link_to, c.link_has_content, c.link_waits, c.must_unlink, c.source);
  if (!c.source.empty()) io(c.state);
}

/// What a stored file refers to.
struct StoredContent {
  uint64_t size = 0;
  ChunkId chunk;
  ExtentListId extents;

  static StoredContent of(const Entry& entry) { return {entry.size, entry.chunk, entry.extents}; }
};

/// A change on its way through the pipeline.
struct PackItem {
  PendingChange change;
  /// If its directory is set, a worker reads the file from here.
  SourceName source;
  bool sparse = false;
  /// What the path holds now.
  StoredContent previous;
  /// More of this file comes in the next item.
  bool continues = false;
  /// Takes back the parts of a file that is read again.
  bool dropped = false;
  /// Left for a later run, since some process has it open for writing.
  bool is_being_written = false;
  std::exception_ptr error;
  size_t first_piece = 0;
  size_t piece_count = 0;
};

/// One chunk of a file, in memory.
struct Piece {
  uint64_t offset = 0;  ///< in the file
  size_t position = 0;  ///< in the job's data
  uint32_t length = 0;
  uint32_t checksum = 0;
  bool large = false;
  ChunkId chunk;
  /// The chunk is the one that the file's stored version has in this place.
  bool has_previous_chunk = false;

  Fingerprint fingerprint() const { return fingerprint_of(checksum, length); }
};

}  // namespace sf
