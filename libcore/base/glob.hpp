#pragma once

#include <atomic>
#include <string>
#include <vector>

namespace sf {

/// Shell patterns for paths. `*` also matches a slash, and a pattern may start after any slash
/// unless it begins with one.
class GlobSet {
 public:
  void add(std::string_view pattern);
  bool empty() const { return patterns_.empty(); }
  bool matches(const std::string& path) const;
  /// Whether `path` or a directory above it matches.
  bool covers(const std::string& path) const;

  /// The patterns, as they were given, that have matched nothing so far.
  std::vector<std::string> unmatched() const;

 private:
  struct Pattern {
    std::string text;
    bool anchored;
    std::string given;
    alignas(std::atomic_ref<bool>::required_alignment) mutable bool has_matched = false;
  };
  bool matches(const std::string& path, int flags) const;

  std::vector<Pattern> patterns_;
};

}  // namespace sf
