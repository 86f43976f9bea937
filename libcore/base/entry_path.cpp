#include "base/entry_path.hpp"

#include "base/error.hpp"

namespace sf {

EntryPath EntryPath::parse(std::string_view text) {
  if (text.empty()) throw PathError{"a path cannot be empty"};
  if (text.contains('\0')) throw PathError{"a path cannot contain a NUL byte"};
  EntryPath parsed;
  parsed.path_.reserve(text.size());
  while (!text.empty()) {
    const std::string_view name = take_name(text);
    if (name == "..") throw PathError{"a path in a store cannot contain \"..\""};
    if (name.empty() || name == ".") continue;
    if (!parsed.path_.empty()) parsed.path_ += '/';
    parsed.path_ += name;
  }
  check_path_length(parsed.path_);
  return parsed;
}

void check_path_length(std::string_view path) {
  if (path.size() > EntryPath::max_length) {
    throw PathError{"path is longer than the limit of ", EntryPath::max_length, " bytes"};
  }
}

bool is_valid_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && !name.contains('/') && !name.contains('\0');
}

bool is_normal_path(std::string_view path) {
  if (path.empty() || path.ends_with('/') || path.size() > EntryPath::max_length) return false;
  while (!path.empty()) {
    if (!is_valid_name(take_name(path))) return false;
  }
  return true;
}

std::string join_path(std::string_view directory, std::string_view name) {
  std::string path;
  path.reserve(directory.size() + 1 + name.size());
  path += directory;
  if (!directory.empty() && !name.empty() && !directory.ends_with('/')) path += '/';
  path += name;
  return path;
}

PathRange PathRange::beneath(std::string_view directory) {
  if (directory.empty()) return {};
  // '0' is the byte after '/'.
  return {concat(directory, '/'), concat(directory, '0')};
}

SplitName SplitName::of(std::string_view source) {
  size_t start = source.starts_with('/') ? 1 : 0;
  for (std::string_view rest = source; !rest.empty();) {
    if (take_name(rest) == "..") start = source.size() - rest.size();
  }
  return {source.substr(0, start), source.substr(start)};
}

}  // namespace sf
