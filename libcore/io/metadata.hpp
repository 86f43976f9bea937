#pragma once

#include "base/coding.hpp"
#include "io/file.hpp"
#include "io/volume.hpp"

namespace sf {

/// What is kept of a `stat`, to tell later whether the file has changed.
struct SourceState {
  FileIdentity identity;
  uint64_t size = 0;
  Timestamp mtime;
  Timestamp ctime;

  static SourceState of(const struct stat& status);
  bool operator==(const SourceState&) const = default;
  /// The same, apart from inode numbers that the volume makes up.
  bool is_same_as(SourceState other, VolumeTraits volume) const {
    if (!volume.has_own_metadata) other.identity.inode = identity.inode;
    return *this == other;
  }
  /// For Entry::stamp; never 0.
  uint32_t stamp() const;
};

void fields(auto& io, Is<SourceState> auto& s) {
  io(s.identity.device, s.identity.inode, s.size, s.mtime, s.ctime);
}

struct stat status_at(const File& directory, const std::string& name);
std::optional<struct stat> status_at_if_exists(const File& directory, const std::string& name);

/// The status, and a number that follows the file through renames: a hash of its inode number and birth time.
struct stat identify(const File& directory, const std::string& name, uint64_t& identity);

/// Sets the type, mode, owner, size, time and stamp of `entry`.
void describe(const struct stat& status, Entry& entry);
/// The `stat` of an entry, apart from its inode number and link count.
struct stat status_of(const Entry& entry);

std::string read_link(const File& directory, const std::string& name);
/// Encoded extended attributes of an open file.
std::string read_xattrs(const File& file);
/// The same for a name, which is neither opened nor followed.
std::string read_xattrs(const File& directory, const std::string& name);
/// A path that reaches `name` in `directory`, for the calls that have no *at form.
std::string path_through(const File& directory, const std::string& name);

/// The part of a file that holds data, from `first` up to `end`.
struct DataRegion {
  uint64_t first;
  uint64_t end;
};
/// The first region at or after `offset`; empty if only a hole is left.
DataRegion next_data_region(const File& file, uint64_t offset, uint64_t size);

}  // namespace sf
