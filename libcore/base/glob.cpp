#include "base/glob.hpp"

#include <fnmatch.h>

#include "base/entry_path.hpp"
#include "base/error.hpp"

namespace sf {

void GlobSet::add(std::string_view pattern) {
  if (pattern.find_first_not_of('/') == std::string_view::npos) throw UsageError{"a pattern cannot be empty"};
  const std::string given{pattern};
  // As in .gitignore, this means at any depth, which is the rule here.
  while (pattern.starts_with("**/") && pattern.size() > 3) pattern.remove_prefix(3);
  // It is read as the name of a source is, which loses all up to its last "..".
  const SplitName split = SplitName::of(pattern);
  std::string text;
  for (std::string_view rest = split.kept; !rest.empty();) {
    if (const std::string_view name = take_name(rest); name != ".") text = join_path(text, name);
  }
  if (text.empty()) throw UsageError{"the pattern \"", pattern, "\" names the root"};
  // A leading star already reaches every later start.
  const bool anchored = !split.dropped.empty() || pattern.starts_with("./") || text.starts_with('*');
  patterns_.push_back({std::move(text), anchored, given});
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
      if (::fnmatch(pattern.text.c_str(), path.c_str() + start, flags) == 0) {
        std::atomic_ref{pattern.has_matched}.store(true, std::memory_order_relaxed);
        return true;
      }
      start = pattern.anchored ? 0 : path.find('/', start) + 1;
    } while (start != 0);
  }
  return false;
}

std::vector<std::string> GlobSet::unmatched() const {
  std::vector<std::string> found;
  for (const Pattern& pattern : patterns_) {
    if (!pattern.has_matched) found.push_back(pattern.given);
  }
  return found;
}

}  // namespace sf
