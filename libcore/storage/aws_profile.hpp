#pragma once

#include <map>
#include <string>

namespace sf {

/// The keys of one section. A key that is indented under another is named "OUTER.KEY".
using AwsSection = std::map<std::string, std::string, std::less<>>;

/// The chosen profile, read from the two shared files as botocore reads them.
struct AwsProfile {
  /// The credentials file's part of it.
  AwsSection credentials;
  /// Both files' parts, and the services section that they name.
  AwsSection all;

  /// Throws if a profile is asked for that neither file has.
  static AwsProfile read();
  /// The first of the variables that is set, or else the first of the keys. For values that have no space, so
  /// a comment after one is dropped.
  std::string setting(std::initializer_list<const char*> variables,
                      std::initializer_list<const char*> keys) const;
};

/// Trimmed, and empty if it is not set.
std::string aws_variable(const char* name);
/// Empty if the section lacks it.
std::string value_in(const AwsSection& section, std::string_view key);
/// Without a comment at its end.
std::string word_in(const AwsSection& section, std::string_view key);

}  // namespace sf
