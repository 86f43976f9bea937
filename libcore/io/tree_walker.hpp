#pragma once

#include "base/entry_path.hpp"
#include "io/directory.hpp"

namespace sf {

/// A name in a directory on disk.
struct SourceName {
  std::shared_ptr<const KnownDirectory> directory;
  std::string name;

  /// Splits a path into these parts. Throws IoError if the directory cannot be opened.
  static SourceName of(const std::string& path, const SourceName& previous = {});
  std::string path() const;
  /// From the root, and without symlinks before its last name.
  std::string resolved() const { return join_path(directory->resolved, name == "." ? "" : name); }
};

struct TreeVisitor {
  /// Returns whether to take the entry at this path, and what is beneath it.
  std::function<bool(const std::string& path)> wants;
  /// Returns whether to list this directory.
  std::function<bool(const SourceName&, const std::string& path, FileIdentity)> enters;
  std::function<void(SourceName source, std::string path)> found;
  /// The contents of the directory at `path` are unknown.
  std::function<void(const SourceName&, const std::string& path, const IoError&)> unreadable;
  /// If set, what it gives takes the place of a name that may be a symlink. It throws IoError.
  std::function<SourceName(const SourceName&)> follow;
  std::function<void(const SourceName&, const std::string& path, const IoError&)> unfollowed;
};

/// Visits everything beneath `top`, if that is a directory, in the byte order of the paths, which are
/// given as if `top` were at `path`. It follows no symlink by itself, and holds no descriptor between calls.
void walk_tree(const SourceName& top, const std::string& path, const TreeVisitor& visitor);

/// "./a" and ".//a" give "a", as a SourceName spells them.
std::string_view without_leading_dots(std::string_view path);

}  // namespace sf
