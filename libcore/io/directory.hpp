#pragma once

#include <functional>
#include <memory>

#include "io/volume.hpp"

namespace sf {

/// Calls `visit(name, d_type)` for each entry but "." and "..". The type may be DT_UNKNOWN.
void read_directory(const File& directory, const std::function<void(const char*, unsigned char)>& visit);

/// Opens a directory by a path of any length.
File open_directory(const std::string& path, int flags = O_PATH);

/// Makes the directory and those above it, as far as they are missing, and opens it.
File make_directories(const std::string& path);

/// A directory that was seen once and can be opened again, so that no descriptor is held in between.
struct KnownDirectory {
  std::string path;
  /// From the root, without symlinks.
  std::string resolved;
  FileIdentity identity;
  VolumeTraits volume;

  static std::shared_ptr<const KnownDirectory> of(const File& directory);
  /// For a directory that was opened as `name` in `parent`, without following a symlink.
  static std::shared_ptr<const KnownDirectory> of(const File& directory, const KnownDirectory& parent,
                                                  std::string_view name);
  /// Fails if the path now leads elsewhere, as it does when a directory was swapped for a symlink.
  File open() const;
};

/// Keeps the directories last asked for open. It does not notice if one is swapped meanwhile.
class DirectoryCache {
 public:
  /// For one batch of a walk, which returns to a directory after each of its subdirectories. With the file
  /// that is being read, these are the four descriptors that WorkerPool allows a thread.
  static constexpr size_t for_a_batch = 3;

  explicit DirectoryCache(size_t most = 1) : most_{most} {}
  /// Valid until the next call.
  const File& open(const std::shared_ptr<const KnownDirectory>& directory);

 private:
  size_t most_;
  /// The latest last.
  std::vector<std::pair<std::shared_ptr<const KnownDirectory>, File>> open_;
};

/// Opens directories beneath a root without following a symlink, so nothing outside the root is reached.
class ConfinedTree {
 public:
  enum class Missing : uint8_t { fail, create };

  explicit ConfinedTree(const File& root) : root_{root} {}

  /// The directory at `path`, valid until the next call.
  const File& directory(std::string_view path, Missing missing = Missing::fail);
  /// Call this if the directory last asked for may have been moved or removed.
  void forget() { path_.clear(); }

 private:
  const File& root_;
  std::string path_;
  File current_;
};

}  // namespace sf
