#pragma once

#include "io/file.hpp"

namespace sf {

/// Who may use a new store beside its owner. The group may change it, and all others only read.
enum class Sharing : uint8_t { nobody, group, all };

/// Who may use the files of a store, whoever makes them and under whatever umask.
class Access {
 public:
  explicit Access(Sharing sharing = Sharing::nobody);
  /// What this file has; nothing if it is absent.
  static std::optional<Access> of(const std::string& path);

  Sharing sharing() const;
  /// Without those who may only read.
  Access for_writers() const;
  /// Gives a file or a directory the mode, the group and the access list, and as root the owner. What the
  /// file system or the user cannot give leaves it more private, never less.
  void grant(const File& file) const;
  /// Whether a file or directory of this user's never got it: root has kept it, or its maker died just after
  /// making it.
  bool is_lacking(const struct stat& status, bool is_empty) const;

 private:
  mode_t mode_;
  std::optional<uid_t> owner_;
  std::optional<gid_t> group_;
  std::string list_;
};

}  // namespace sf
