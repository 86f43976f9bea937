#pragma once

#include "bundle/scratch_map.hpp"
#include "io/file.hpp"

namespace sf {

/// Keeps one extracted file from replacing another where the file system ignores case, as FAT and SMB do.
class CaseClashes {
 public:
  explicit CaseClashes(const File& root);

  /// Throws PathError if another path has taken its place.
  void claim(const std::string& path);

 private:
  /// By folded path. Absent where case counts.
  std::optional<ScratchMap> claimed_;
};

}  // namespace sf
