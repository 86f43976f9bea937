#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace sf {

/// A path inside a store: names joined by single slashes, none of them "." or "..". The root is "".
class EntryPath {
 public:
  static constexpr size_t max_length = 65535;

  EntryPath() = default;
  /// Accepts `a/b`, `./a/b`, `/a/b` and `a//b`. Throws PathError for an empty path, "..", NUL or excess
  /// length.
  static EntryPath parse(std::string_view text);

  const std::string& str() const& { return path_; }
  std::string str() && { return std::move(path_); }
  bool is_root() const { return path_.empty(); }

 private:
  std::string path_;
};

/// Whether `path` is in the form that EntryPath gives, and not the root.
bool is_normal_path(std::string_view path);
bool is_valid_name(std::string_view name);
/// Throws PathError if `path` is longer than EntryPath::max_length.
void check_path_length(std::string_view path);

std::string join_path(std::string_view directory, std::string_view name);

/// Where a path's last name starts.
inline size_t name_position(std::string_view path) {
  const void* slash = path.empty() ? nullptr : ::memrchr(path.data(), '/', path.size());
  return slash != nullptr ? static_cast<const char*>(slash) - path.data() + 1 : 0;
}

inline std::string_view parent_of(std::string_view path) {
  path.remove_suffix(path.size() + 1 - std::max<size_t>(name_position(path), 1));
  return path;
}

inline std::string_view name_of(std::string_view path) {
  return path.substr(name_position(path));
}

/// Whether `path` lies strictly below `directory`.
inline bool is_beneath(std::string_view path, std::string_view directory) {
  if (directory.empty()) return !path.empty();
  return path.size() > directory.size() && path[directory.size()] == '/' && path.starts_with(directory);
}

inline bool is_within(std::string_view path, std::string_view top) {
  return path == top || is_beneath(path, top);
}

/// What is left of `path` after `top`, which it must be within.
inline std::string_view relative_to(std::string_view path, std::string_view top) {
  return top.empty() ? path : path.substr(std::min(top.size() + 1, path.size()));
}

/// Removes the first name from `rest` and returns it. Doubled slashes give empty names.
inline std::string_view take_name(std::string_view& rest) {
  return take_until(rest, '/');
}

/// A source's name, split into the part that tar would drop and the part that it would store.
struct SplitName {
  std::string_view dropped;
  std::string_view kept;

  static SplitName of(std::string_view source);
  /// The path that `kept` has in a store.
  std::string stored_path() const { return EntryPath::parse(concat("./", kept)).str(); }
};

/// Paths from `first` up to but not including `end`, in byte order. An empty `end` sets no bound.
struct PathRange {
  std::string first;
  std::string end;

  /// Everything strictly below `directory`.
  static PathRange beneath(std::string_view directory);
};

/// The first path that sorts after `path`.
inline std::string just_after(std::string_view path) {
  return std::string{path} + '\1';
}

}  // namespace sf
