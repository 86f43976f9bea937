#pragma once

#include <memory>
#include <string>
#include <vector>

#include "regex/regex.hpp"

namespace sf {

/// The rule that says which files make one sample.
class SampleKey {
 public:
  /// "stem" for the path up to the first dot of its name, "file" for the whole path, or a pattern whose first
  /// group is the key. Throws UsageError.
  explicit SampleKey(std::string rule = "stem");

  /// A part of `path`. A file that a pattern does not match is a sample of its own.
  std::string_view of(std::string_view path) const;
  /// A different name for each file of a sample: "jpg" for "7.jpg". Where two would be the same, they are
  /// "images.png" and "masks.png", or failing that, the paths.
  std::vector<std::string> fields_of(const std::vector<std::string>& paths) const;

 private:
  std::string rule_;
  std::shared_ptr<const Regex> pattern_;
};

}  // namespace sf
