#pragma once

#include "format/layout.hpp"
#include "io/file.hpp"
#include "read/reader.hpp"

namespace sf {

/// Whether the file system is of a kind that may make up its inode numbers and ctimes.
bool may_invent_stamps(const File& directory);

/// Reads imported files from where the user said that they are. Safe to use from several threads.
class Origins {
 public:
  explicit Origins(Store& store);
  ~Origins();

  /// Fills `into`, or sets the part's error.
  void read(Part& part, char* into);

 private:
  struct Opened;
  Opened& open(OriginId id, Layout::Kind kind);

  Store& store_;
  std::mutex mutex_;
  std::map<std::pair<OriginId, Layout::Kind>, std::unique_ptr<Opened>> opened_;
};

}  // namespace sf
