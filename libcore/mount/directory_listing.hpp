#pragma once

#include "mount/file_system.hpp"

namespace sf {

/// An open directory. An offset stands for the name that came before it, and so stays right whatever is
/// removed.
class DirectoryListing {
 public:
  /// Those of "." and ".." are 1 and 2.
  static constexpr uint64_t first_offset = 2;

  DirectoryListing(FileSystem& tree, Handle directory) : tree_{tree}, directory_{directory} {}

  /// The offset that follows a child.
  static uint64_t offset_after(std::string_view name, NodeId id);

  struct Rest {
    /// Empty at the start.
    std::string after;
    /// Some of those that follow, and none only at the end. Valid until the next call.
    std::span<const Child> children;
  };
  Rest from(uint64_t offset);

 private:
  std::string name_before(uint64_t offset);
  void load_page(std::string after, uint64_t offset);

  FileSystem& tree_;
  Handle directory_;
  std::string page_after_;
  uint64_t page_offset_ = 0;
  std::vector<Child> page_;
  /// The pending names of earlier pages. One that is removed before a merge leaves no other trace.
  SpillBuffer passed_{256 * KiB};
};

}  // namespace sf
