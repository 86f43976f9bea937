#pragma once

#include "io/directory.hpp"
#include "store/store.hpp"

namespace sf {

/// The local files that a store needs: its bundle and what is beside it, its data, and the symlinks that lead
/// to them.
class OwnFiles {
 public:
  explicit OwnFiles(const Store& store) { add_store(store); }

  enum class Origins : uint8_t { stores, all };
  /// What the imported files of a view are read from.
  static OwnFiles of_origins(Store& store, Origins which);

  /// `path` is from the root, without symlinks before its last name.
  bool covers_path(std::string_view path) const;
  /// Also knows the store's directories where they are mounted a second time.
  bool covers(const KnownDirectory& directory, std::string_view name) const;

 private:
  struct Place {
    std::string path;
    /// Of a tree itself, or of the directory that holds a bundle.
    std::optional<FileIdentity> identity;
  };

  OwnFiles() = default;
  void add_store(const Store& store);
  void add_tree(const std::string& path);
  /// Notes the symlinks on the way, and returns where the path leads.
  std::string follow(const std::string& path);

  std::vector<Place> bundles_;
  std::vector<Place> trees_;
  std::vector<std::string> links_;
};

}  // namespace sf
