#pragma once

#include <memory>
#include <string>

namespace sf {

/// The rule that says which files make one sample.
class SampleKey {
 public:
  /// "stem" for the path up to the first dot of its name, "file" for the whole path, or a pattern whose first
  /// group is the key. Throws UsageError.
  explicit SampleKey(std::string rule = "stem");

  const std::string& rule() const { return rule_; }
  /// A part of `path`. A file that a pattern does not match is a sample of its own.
  std::string_view of(std::string_view path) const;
  /// What tells a file from the others of its sample: "jpg" for "7.jpg". `key` is what of() gave.
  static std::string_view field_of(std::string_view path, std::string_view key);

 private:
  struct Pattern;

  std::string rule_;
  std::shared_ptr<const Pattern> pattern_;
};

}  // namespace sf
