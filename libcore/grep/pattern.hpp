#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "grep/translation.hpp"
#include "regex/regex.hpp"

namespace sf {

/// Finds the lines that match any of some patterns. Safe to use from several threads.
class LinePattern {
 public:
  /// Throws UsageError.
  explicit LinePattern(const PatternOptions& options);

  /// The first of these lines that matches, without its newline. Throws PathError if that is too hard to
  /// tell.
  std::optional<std::string_view> find_line(std::string_view lines) const;
  /// The matches within a line that are not empty, each as long as it can be.
  std::vector<std::string_view> matches_in(std::string_view line) const;

 private:
  std::optional<std::string_view> match(std::string_view line, size_t from, bool wants_longest) const;

  bool is_perl_;
  bool is_utf8_;
  std::unique_ptr<Regex> regex_;
};

}  // namespace sf
