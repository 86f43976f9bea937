#include "support/metadata.hpp"

#include <gtest/gtest.h>
#include <sys/xattr.h>

#include <filesystem>

namespace sf::test {
namespace {

// By system calls of its own, so that a fault in how the product reads attributes cannot hide itself.
std::map<std::string, std::string> user_xattrs_on_disk(const std::string& path) {
  std::array<char, 4096> buffer;
  const auto filled = [&](ssize_t size) {
    if (size < 0 && errno != ENOTSUP) throw IoError{"read extended attributes", path, errno};
    return std::string(buffer.data(), std::max<ssize_t>(size, 0));
  };
  const std::string names = filled(::llistxattr(path.c_str(), buffer.data(), buffer.size()));
  std::map<std::string, std::string> xattrs;
  for (std::string_view rest = names; !rest.empty();) {
    const std::string name{take_until(rest, '\0')};
    if (name.starts_with("user."))
      xattrs[name] = filled(::lgetxattr(path.c_str(), name.c_str(), buffer.data(), buffer.size()));
  }
  return xattrs;
}

}  // namespace

void Metadata::apply_to(Entry& entry) const {
  entry.attributes.mode = entry.type() | permissions;
  entry.attributes.uid = uid;
  entry.attributes.gid = gid;
  entry.attributes.xattrs = encode_xattrs({xattrs.begin(), xattrs.end()});
  entry.mtime = mtime;
}

std::ostream& operator<<(std::ostream& out, const Metadata& metadata) {
  return out << "mode " << std::oct << metadata.permissions << std::dec << ", owner " << metadata.uid << ':'
             << metadata.gid << ", time " << metadata.mtime.seconds << " s + " << metadata.mtime.nanoseconds
             << " ns, attributes " << testing::PrintToString(metadata.xattrs);
}

MetadataByPath read_metadata(const Version& version) {
  MetadataByPath all;
  version.scan({}, Detail::all, [&](const Entry& entry) {
    Metadata& metadata = all[entry.path];
    metadata = {entry.permissions(), entry.attributes.uid, entry.attributes.gid, entry.mtime};
    for (const auto& [name, value] : decode_xattrs(entry.attributes.xattrs)) {
      if (name.starts_with("user.")) metadata.xattrs[name] = value;
    }
  });
  return all;
}

MetadataByPath read_directory_metadata(const std::string& directory) {
  MetadataByPath all;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{directory}) {
    const std::string path = entry.path();
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) throw IoError{"stat", path, errno};
    all[entry.path().lexically_relative(directory)] = {status.st_mode & 07777, status.st_uid, status.st_gid,
                                                       Timestamp::from(status.st_mtim),
                                                       user_xattrs_on_disk(path)};
  }
  return all;
}

void expect_same_metadata(const MetadataByPath& actual, const MetadataByPath& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [path, metadata] : expected) {
    ASSERT_TRUE(actual.contains(path)) << path;
    EXPECT_EQ(actual.at(path), metadata) << path;
  }
}

bool keeps_user_xattrs(const std::string& directory) {
  return ::setxattr(directory.c_str(), "user.probe", "", 0, 0) == 0 &&
         ::removexattr(directory.c_str(), "user.probe") == 0;
}

}  // namespace sf::test
