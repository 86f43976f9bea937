#include "base/glob.hpp"

#include <fnmatch.h>

#include "base/error.hpp"

namespace sf {

void GlobSet::add(std::string_view pattern) {
  if (pattern.starts_with("./")) pattern.remove_prefix(1);
  const bool anchored = pattern.starts_with('/');
  if (anchored) pattern.remove_prefix(1);
  while (pattern.ends_with('/')) pattern.remove_suffix(1);
  if (pattern.empty()) throw UsageError{"a pattern cannot be empty"};
  // A leading star already reaches every later start.
  patterns_.push_back({std::string{pattern}, anchored || pattern.starts_with('*')});
}

bool GlobSet::matches(const std::string& path) const {
  return matches(path, 0);
}
bool GlobSet::covers(const std::string& path) const {
  return matches(path, FNM_LEADING_DIR);
}

bool GlobSet::matches(const std::string& path, int flags) const {
  for (const Pattern& pattern : patterns_) {
    size_t start = 0;
    do {
      if (::fnmatch(pattern.text.c_str(), path.c_str() + start, flags) == 0) return true;
      start = pattern.anchored ? 0 : path.find('/', start) + 1;
    } while (start != 0);
  }
  return false;
}

}  // namespace sf
