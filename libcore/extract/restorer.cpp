#include "extract/restorer.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <functional>

#include "base/entry_path.hpp"
#include "base/hash.hpp"
#include "base/posix_acl.hpp"
#include "io/metadata.hpp"

namespace sf {
namespace {

constexpr uint32_t set_id_bits = S_ISUID | S_ISGID;

bool runs_as_root() {
  static const bool root = ::geteuid() == 0;
  return root;
}

/// The calls that set metadata, on an open file or on a name.
struct Calls {
  std::function<int(uid_t, gid_t)> chown;
  std::function<int(const char*, const std::string&)> set_xattr;
  std::function<int(mode_t)> chmod;
  std::function<int(const timespec*)> set_times;
};

// In this order, because a change of owner clears capabilities and set-id bits.
void apply_metadata(const Entry& entry, const struct stat& now, const std::string& name, const Calls& calls) {
  const Attributes& wanted = entry.attributes;
  bool owned = now.st_uid == wanted.uid && now.st_gid == wanted.gid;
  const bool changes_owner = !owned && (runs_as_root() || now.st_uid == wanted.uid);
  if (changes_owner) {
    owned = calls.chown(wanted.uid, wanted.gid) == 0;
    if (!owned && errno != EPERM && errno != EINVAL) throw IoError{"set the owner", name, errno};
  }
  std::exception_ptr refused;
  uint32_t permissions = entry.permissions();
  for (const auto& [key, value] : decode_xattrs(wanted.xattrs)) {
    if (!is_linux_xattr(key) || calls.set_xattr(key.c_str(), value) == 0) continue;
    const int code = errno;
    if (key == access_list_key) permissions = permissions_without_list(wanted);
    const bool needs_privilege =
        (code == EPERM || code == EACCES) && !runs_as_root() && !key.starts_with("user.");
    if (!needs_privilege)
      refused = std::make_exception_ptr(IoError{concat("set extended attribute ", key), name, code});
  }
  const uint32_t mode = permissions & (owned || entry.is_directory() ? ~0U : ~set_id_bits);
  if (!entry.is_symlink() && (mode != (now.st_mode & 07777) || changes_owner || !wanted.xattrs.empty()) &&
      calls.chmod(mode) != 0) {
    throw IoError{"set the mode", name, errno};
  }
  // Some FUSE file systems set neither time if one is left out.
  const std::array<timespec, 2> times{timespec{0, UTIME_NOW}, entry.mtime.to_timespec()};
  if (calls.set_times(times.data()) != 0) throw IoError{"set the time", name, errno};
  if (refused) std::rethrow_exception(refused);
}

}  // namespace

bool is_linux_xattr(std::string_view name) {
  const std::string_view space = take_until(name, '.');
  return space == "user" || space == "security" || space == "system" || space == "trusted";
}

// Setting extended attributes needs write permission, and set-id bits must wait for the right owner.
uint32_t Restorer::creation_mode(const Entry& entry) {
  return entry.attributes.xattrs.empty() ? entry.permissions() & 0777 : 0600;
}

void Restorer::finish_file(const File& file, const Entry& entry) {
  if (!born_with_ || born_with_->asked != creation_mode(entry))
    born_with_ = {creation_mode(entry), file.status()};
  const int fd = file.descriptor();
  apply_metadata(entry, born_with_->status, file.name(),
                 {[fd](uid_t uid, gid_t gid) { return ::fchown(fd, uid, gid); },
                  [fd](const char* key, const std::string& value) {
                    return ::fsetxattr(fd, key, value.data(), value.size(), 0);
                  },
                  [fd](mode_t mode) { return ::fchmod(fd, mode); },
                  [fd](const timespec* times) { return ::futimens(fd, times); }});
}

void Restorer::create_special(const File& directory, const std::string& name, const Entry& entry) {
  if (!is_valid_name(name)) throw IoError{"create", name, EINVAL};
  const int at = directory.descriptor();
  int result = 0;
  if (entry.is_directory()) {
    result = ::mkdirat(at, name.c_str(), 0700);
  } else if (entry.is_symlink()) {
    result = ::symlinkat(std::string{entry.target()}.c_str(), at, name.c_str());
  } else {
    result = ::mknodat(at, name.c_str(), entry.type() | 0600, status_of(entry).st_rdev);
  }
  if (const int code = errno; result != 0) throw IoError{"create", join_path(directory.name(), name), code};
}

void Restorer::set_metadata(const File& directory, const std::string& name, const Entry& entry,
                            bool exactly) {
  struct stat now = status_at(directory, name);
  if ((now.st_mode & S_IFMT) != entry.type())
    throw IoError{"set the metadata", join_path(directory.name(), name), EEXIST};
  const int at = directory.descriptor();
  const char* text = name.c_str();
  const Xattrs present = decode_xattrs(exactly ? read_xattrs(directory, name) : "");
  // Changing extended attributes needs write permission. The right mode follows.
  if ((!present.empty() || !entry.attributes.xattrs.empty()) && (now.st_mode & S_IWUSR) == 0 &&
      ::fchmodat(at, text, (now.st_mode & 07777) | S_IWUSR, AT_SYMLINK_NOFOLLOW) == 0)
    now.st_mode |= S_IWUSR;
  for (const auto& [key, value] : present) {
    if (key.starts_with("user.") || key == access_list_key || key == default_list_key ||
        key == "security.capability")
      ::lremovexattr(path_through(directory, name).c_str(), key.c_str());
  }
  apply_metadata(entry, now, name,
                 {[&](uid_t uid, gid_t gid) { return ::fchownat(at, text, uid, gid, AT_SYMLINK_NOFOLLOW); },
                  [&](const char* key, const std::string& value) {
                    return ::lsetxattr(path_through(directory, name).c_str(), key, value.data(), value.size(),
                                       0);
                  },
                  [&](mode_t mode) {
                    // The C library needs /proc to refuse a symlink; without it, the status above must do.
                    const int result = ::fchmodat(at, text, mode, AT_SYMLINK_NOFOLLOW);
                    return result != 0 && errno == EOPNOTSUPP && ::access("/proc/self/fd", F_OK) != 0
                               ? ::fchmodat(at, text, mode, 0)
                               : result;
                  },
                  [&](const timespec* times) { return ::utimensat(at, text, times, AT_SYMLINK_NOFOLLOW); }});
}

void Restorer::let_owner_write(const File& parent, const std::string& name) {
  const struct stat status = status_at(parent, name);
  if (S_ISDIR(status.st_mode) && (status.st_mode & S_IRWXU) != S_IRWXU)
    ::fchmodat(parent.descriptor(), name.c_str(), (status.st_mode & 07777) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

Entry Restorer::open_to_owner(Entry directory) {
  directory.attributes.mode = S_IFDIR | S_IRWXU | permissions_without_list(directory.attributes);
  directory.attributes.xattrs.clear();
  return directory;
}

}  // namespace sf
