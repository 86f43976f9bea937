#pragma once

#include "pack/pending_change.hpp"

namespace sf {

/// Receives a file's data in ascending order. What it is not given is a hole.
class ContentSink {
 public:
  virtual ~ContentSink() = default;
  /// Room for the next `length` bytes, which lie at `offset` in the file.
  virtual char* room(uint64_t offset, size_t length) = 0;
  /// Forgets what it was given.
  virtual void restart() = 0;
};

/// Reads a name on disk into `item`, and a regular file's data into `sink`. A file that changes meanwhile is
/// read again; if it keeps changing, or cannot be read, the item gets an error.
/// With `leave_open_files`, one that some process has open for writing is not read.
void read_source(PackItem& item, DirectoryCache& directories, ContentSink& sink, bool leave_open_files);

/// Sets what `stat` tells about an item.
void describe_source(const struct stat& status, PackItem& item);

}  // namespace sf
