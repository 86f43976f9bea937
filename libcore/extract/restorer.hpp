#pragma once

#include "base/entry.hpp"
#include "io/file.hpp"

namespace sf {

/// Creates entries in a directory on disk, with their metadata. Errors are IoErrors.
class Restorer {
 public:
  /// The mode to create a file with that finish_file will be given.
  static uint32_t creation_mode(const Entry& entry);
  /// Files that follow each other in one directory are spared the calls that changed nothing for the first.
  void finish_file(const File& file, const Entry& entry);
  /// Call this before files of another directory.
  void forget_directory() { born_with_.reset(); }

  /// Makes anything but a regular file, without its metadata. A directory is left open to its owner.
  static void create_special(const File& directory, const std::string& name, const Entry& entry);
  /// Never follows a symlink. With `exactly`, user attributes, access lists and capabilities that the entry
  /// lacks are removed.
  static void set_metadata(const File& directory, const std::string& name, const Entry& entry,
                           bool exactly = false);

  /// A directory as it must be while it is being filled. It lets nobody else in who would not be later.
  static Entry open_to_owner(Entry directory);
  /// The same for one that is on disk. Anything but a directory stays as it is.
  static void let_owner_write(const File& parent, const std::string& name);

 private:
  struct Birth {
    uint32_t asked;
    struct stat status;
  };
  std::optional<Birth> born_with_;
};

/// Whether Linux has a place for an extended attribute. Those of macOS, such as com.apple.quarantine, have
/// none and are not restored.
bool is_linux_xattr(std::string_view name);

}  // namespace sf
