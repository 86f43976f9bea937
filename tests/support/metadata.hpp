#pragma once

#include <map>
#include <ostream>

#include "tree/version.hpp"

namespace sf::test {

/// What `stat` and `getfattr` tell of a name, beside its type and content.
struct Metadata {
  uint32_t permissions = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  Timestamp mtime;
  std::map<std::string, std::string> xattrs;

  bool operator==(const Metadata&) const = default;
  /// Leaves the entry's type as it is.
  void apply_to(Entry& entry) const;
};
std::ostream& operator<<(std::ostream& out, const Metadata& metadata);

using MetadataByPath = std::map<std::string, Metadata>;

/// Of the extended attributes, these take only those named "user.*": the system may add others of its own.
MetadataByPath read_metadata(const Version& version);
MetadataByPath read_directory_metadata(const std::string& directory);

/// Names each path that differs.
void expect_same_metadata(const MetadataByPath& actual, const MetadataByPath& expected);

/// Whether the file system of `directory` keeps attributes named "user.*". tmpfs does since Linux 6.6.
bool keeps_user_xattrs(const std::string& directory);

}  // namespace sf::test
