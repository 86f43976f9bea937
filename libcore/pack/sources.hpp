#pragma once

#include <unordered_map>

#include "io/tree_walker.hpp"
#include "pack/pack.hpp"
#include "store/own_files.hpp"

namespace sf {

/// Where the sources of a request are on disk, what they are called in the store, and which must be left
/// alone.
class Sources {
 public:
  Sources(Store& store, const PackRequest& request);

  std::string on_disk(const std::string& given) const;
  std::string path_in_store(const std::string& given) const;
  /// Throws IoError if its directory cannot be opened.
  SourceName locate(const std::string& given);
  /// What a symlink leads to in the end, or else the same. Throws IoError.
  SourceName follow(const SourceName& source);

  bool is_own(const SourceName& source) const { return own_.covers(*source.directory, source.name); }
  /// Under any of its names.
  bool is_bundle(FileIdentity identity) const { return identity == bundle_; }
  bool is_mount_point(const std::string& resolved) const { return volume_stamps_.contains(resolved); }
  /// Of the volume that holds a path, whether or not that exists; 0 for the root file system.
  uint32_t volume_stamp_at(std::string resolved) const;
  /// Throws PathError if removing the source would take something from the store.
  void check_can_remove(const SourceName& source, FileIdentity identity);

  /// Says which patterns of --exclude have matched nothing, though they name something among the operands.
  void note_idle_excludes(Observer& observer) const;

 private:
  SourceName locate_on_disk(const std::string& path);
  bool could_match(std::string_view pattern) const;
  bool names_what_is_packed(const std::string& pattern) const;

  const PackRequest& request_;
  OwnFiles own_;
  std::optional<OwnFiles> origins_;
  FileIdentity bundle_;
  /// By mount point.
  std::unordered_map<std::string, uint32_t> volume_stamps_;
  std::vector<uint64_t> own_mounts_;
  std::unordered_map<std::string, std::shared_ptr<const KnownDirectory>> directories_;
};

/// Whether the path, which starts with the request's prefix, or a directory above it is excluded.
bool is_excluded(const PackRequest& request, std::string_view path);

}  // namespace sf
