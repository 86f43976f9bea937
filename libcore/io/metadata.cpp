#include "io/metadata.hpp"

#include <linux/limits.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "base/coding.hpp"
#include "base/entry_path.hpp"
#include "base/hash.hpp"

namespace sf {
namespace {

template <class List, class Get>
std::string collect_xattrs(const File& near, const std::string& object, List list, Get get) {
  const ssize_t needed = list(nullptr, 0);
  // rclone answers EIO where it has none to list.
  if (needed == 0 || (needed < 0 && (errno == ENOTSUP || errno == ENOSYS ||
                                     (errno == EIO && VolumeTraits::of(near).is_fuse))))
    return {};
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t length = list(names.data(), names.size());
  if (length < 0) throw IoError{"list extended attributes", object, errno};
  Xattrs xattrs;
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const char* name = names.data(); name < names.data() + length; name += std::strlen(name) + 1) {
    const ssize_t size = get(name, value.data(), value.size());
    if (size >= 0) {
      xattrs.emplace_back(name, value.substr(0, size));
    } else if (const int code = errno; code != ENODATA) {
      throw IoError{concat("read extended attribute ", name), object, code};
    }
  }
  return encode_xattrs(std::move(xattrs));
}

/// Since Linux 6.13 this can be asked without a walk along the whole path.
bool is_known_to_lack_xattrs(const File& directory, const std::string& name) {
#if defined(__x86_64__) || defined(__aarch64__)
  constexpr long listxattrat = 465;
  static std::atomic<bool> has_call = true;
  if (has_call) {
    const long size =
        ::syscall(listxattrat, directory.descriptor(), name.c_str(), AT_SYMLINK_NOFOLLOW, nullptr, size_t{0});
    if (size >= 0 || (errno != ENOSYS && errno != EPERM)) return size == 0;
    has_call = false;
  }
#endif
  return ::llistxattr(join_path(directory.name(), name).c_str(), nullptr, 0) == 0;
}

}  // namespace

SourceState SourceState::of(const struct stat& status) {
  return {FileIdentity::of(status), static_cast<uint64_t>(status.st_size), Timestamp::from(status.st_mtim),
          Timestamp::from(status.st_ctim)};
}

uint32_t SourceState::stamp() const {
  // Device numbers change between boots and between NFS clients, so they are left out.
  const std::array<uint64_t, 3> parts{identity.inode, static_cast<uint64_t>(ctime.seconds),
                                      ctime.nanoseconds};
  return std::max(checksum_of(bytes_of(parts)), Entry::implied + 1);
}

std::optional<struct stat> status_at_if_exists(const File& directory, const std::string& name) {
  struct stat status;
  if (::fstatat(directory.descriptor(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  const int code = errno;
  if (code == ENOENT) return std::nullopt;
  throw IoError{"stat", join_path(directory.name(), name), code};
}

struct stat status_at(const File& directory, const std::string& name) {
  if (const auto status = status_at_if_exists(directory, name)) return *status;
  throw IoError{"stat", join_path(directory.name(), name), ENOENT};
}

struct stat identify(const File& directory, const std::string& name, uint64_t& identity) {
  struct statx full{};
  if (::statx(directory.descriptor(), name.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME,
              &full) != 0) {
    const int code = errno;
    throw IoError{"stat", join_path(directory.name(), name), code};
  }
  if ((full.stx_mask & STATX_BTIME) == 0) full.stx_btime = {};
  const std::array<uint64_t, 3> parts{full.stx_ino, static_cast<uint64_t>(full.stx_btime.tv_sec),
                                      full.stx_btime.tv_nsec};
  // 52 bits, so that it survives as a JSON number.
  identity = hash64(bytes_of(parts)) >> 12 | 1;
  struct stat status{};
  status.st_dev = makedev(full.stx_dev_major, full.stx_dev_minor);
  status.st_rdev = makedev(full.stx_rdev_major, full.stx_rdev_minor);
  status.st_ino = full.stx_ino;
  status.st_mode = full.stx_mode;
  status.st_nlink = full.stx_nlink;
  status.st_uid = full.stx_uid;
  status.st_gid = full.stx_gid;
  status.st_size = static_cast<off_t>(full.stx_size);
  status.st_mtim = {full.stx_mtime.tv_sec, full.stx_mtime.tv_nsec};
  status.st_ctim = {full.stx_ctime.tv_sec, full.stx_ctime.tv_nsec};
  return status;
}

void describe(const struct stat& status, Entry& entry) {
  entry.attributes.mode = status.st_mode;
  entry.attributes.uid = status.st_uid;
  entry.attributes.gid = status.st_gid;
  if (entry.is_device()) entry.set_device(major(status.st_rdev), minor(status.st_rdev));
  entry.size = entry.is_file() || entry.is_symlink() ? status.st_size : 0;
  entry.mtime = Timestamp::from(status.st_mtim);
  entry.stamp = SourceState::of(status).stamp();
}

struct stat status_of(const Entry& entry) {
  struct stat status{};
  status.st_mode = entry.attributes.mode;
  status.st_uid = entry.attributes.uid;
  status.st_gid = entry.attributes.gid;
  status.st_rdev = makedev(entry.device_major(), entry.device_minor());
  status.st_size = static_cast<off_t>(entry.size);
  status.st_blocks = static_cast<blkcnt_t>((entry.size + 511) / 512);
  status.st_atim = status.st_ctim = status.st_mtim = entry.mtime.to_timespec();
  return status;
}

std::string read_link(const File& directory, const std::string& name) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = ::readlinkat(directory.descriptor(), name.c_str(), target.data(), target.size());
  if (length < 0) throw IoError{"read the link", name, errno};
  return {target.data(), static_cast<size_t>(length)};
}

std::string read_xattrs(const File& file) {
  return collect_xattrs(
      file, file.name(), [&](char* into, size_t size) { return ::flistxattr(file.descriptor(), into, size); },
      [&](const char* key, char* into, size_t size) {
        return ::fgetxattr(file.descriptor(), key, into, size);
      });
}

std::string path_through(const File& directory, const std::string& name) {
  static const bool has_proc = ::access("/proc/self/fd", X_OK) == 0;
  return has_proc ? concat("/proc/self/fd/", directory.descriptor(), '/', name)
                  : join_path(directory.name(), name);
}

std::string read_xattrs(const File& directory, const std::string& name) {
  // Most names have none, which is quick to ask. The directory's path may now lead elsewhere, so attributes
  // are read through its descriptor.
  if (is_known_to_lack_xattrs(directory, name)) return {};
  const std::string path = path_through(directory, name);
  return collect_xattrs(
      directory, name, [&](char* into, size_t size) { return ::llistxattr(path.c_str(), into, size); },
      [&](const char* key, char* into, size_t size) { return ::lgetxattr(path.c_str(), key, into, size); });
}

DataRegion next_data_region(const File& file, uint64_t offset, uint64_t size) {
  const off_t data = ::lseek(file.descriptor(), static_cast<off_t>(offset), SEEK_DATA);
  if (data < 0) return {errno == ENXIO ? size : offset, size};
  const off_t hole = ::lseek(file.descriptor(), data, SEEK_HOLE);
  return {std::min<uint64_t>(data, size), hole <= data ? size : std::min<uint64_t>(hole, size)};
}

}  // namespace sf
