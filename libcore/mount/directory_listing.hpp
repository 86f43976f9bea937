#pragma once

#include "mount/file_system.hpp"

namespace sf {

/// An open directory. Positions count its names, so that seekdir can go back to one.
class DirectoryListing {
 public:
  DirectoryListing(FileSystem& tree, Handle directory) : tree_{tree}, directory_{directory} {}

  /// The child at `position`, or null past the end. Valid until the next call.
  const Child* at(uint64_t position);
  /// Lets the next call see the directory as it is then.
  void rewind();

 private:
  static constexpr size_t page_size = 1024;

  FileSystem& tree_;
  Handle directory_;
  /// The name after which each page starts. Going by names keeps a listing exact while the directory changes.
  std::vector<std::string> starts_{""};
  /// The kernel asks again for names that it had no room for, which may lie on the page before.
  std::map<uint64_t, std::vector<Child>> pages_;
};

}  // namespace sf
