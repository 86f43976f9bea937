#pragma once

#include <unordered_map>

#include "io/directory.hpp"
#include "store/store.hpp"

namespace sf {

/// The device numbers of the mounts that show this store.
std::vector<uint64_t> devices_of_mounts(const Store& store);

/// The local files that a store needs: its bundle and what is beside it, its data, and the symlinks that lead
/// to them.
class OwnFiles {
 public:
  explicit OwnFiles(const Store& store) { add_store(store); }

  /// What the imported files of a view are read from.
  static OwnFiles of_origins(Store& store);

  /// Also takes in each file of the data location that is a symlink to elsewhere. This lists them all.
  void add_linked_files(Store& store);

  /// `path` is from the root, without symlinks before its last name.
  bool covers_path(std::string_view path) const;
  /// Also knows the store's directories where they are mounted a second time.
  bool covers(const KnownDirectory& directory, std::string_view name) const;

  /// Goes by content, for whoever is about to remove or overwrite. That also finds the store where FUSE or
  /// NFS shows
  /// it a second time, and takes a copy of the store for the store.
  bool recognises(const KnownDirectory& directory, std::string_view name);

 private:
  struct Place {
    std::string path;
    /// Of a tree itself, or of the directory that holds a bundle.
    std::optional<FileIdentity> identity;
  };

  OwnFiles() = default;
  void add_store(const Store& store);
  void add_tree(const std::string& path);
  bool is_bundle_of_store(const std::string& path) const;
  bool lies_in_store(const std::string& directory);
  /// Notes the symlinks on the way, and returns where the path leads.
  std::string follow(const std::string& path);

  std::vector<StoreId> stores_;
  std::unordered_map<std::string, bool> judged_directories_;
  std::vector<Place> bundles_;
  std::vector<Place> trees_;
  std::vector<std::string> links_;
};

}  // namespace sf
