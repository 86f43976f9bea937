#pragma once

#include <vector>

#include "io/file.hpp"

namespace sf {

/// What a file system's answers are good for.
struct VolumeTraits {
  /// Inode numbers last, and a ctime is more than a copy of the mtime.
  bool has_own_metadata = true;
  /// Every process that writes to its files runs under this kernel.
  bool is_local = false;
  bool is_fuse = false;

  static VolumeTraits of(const File& file);
};

struct MountedVolume {
  std::string source;
  std::string directory;
  std::string type;
};

/// Empty if there is no /proc.
std::vector<MountedVolume> mounted_volumes();

}  // namespace sf
