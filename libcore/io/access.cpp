#include "io/access.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include "base/posix_acl.hpp"

namespace sf {

Access::Access(Sharing sharing)
    : mode_{sharing == Sharing::all     ? 0664U
            : sharing == Sharing::group ? 0660U
                                        : 0600U} {}

std::optional<Access> Access::of(const std::string& path) {
  const std::optional<struct stat> status = status_if_exists(path);
  if (!status) return std::nullopt;
  Access access;
  access.mode_ |= status->st_mode & 0066;
  access.owner_ = status->st_uid;
  access.group_ = status->st_gid;
  if (const ssize_t size = ::getxattr(path.c_str(), access_list_key, nullptr, 0); size > 0) {
    access.list_.resize(size);
    if (::getxattr(path.c_str(), access_list_key, access.list_.data(), size) != size) return Access{};
  }
  return access;
}

Sharing Access::sharing() const {
  return (mode_ & S_IROTH) != 0 ? Sharing::all : (mode_ & S_IRGRP) != 0 ? Sharing::group : Sharing::nobody;
}

Access Access::for_writers() const {
  Access writers = *this;
  if ((mode_ & S_IWGRP) == 0) writers.mode_ &= ~S_IRWXG;
  if ((mode_ & S_IWOTH) == 0) writers.mode_ &= ~S_IRWXO;
  if (!list_.empty()) writers.list_ = list_for_writers(list_);
  return writers;
}

void Access::grant(const File& file) const {
  const struct stat now = file.status();
  const bool is_directory = S_ISDIR(now.st_mode);
  const uid_t owner = ::geteuid() == 0 ? owner_.value_or(now.st_uid) : now.st_uid;
  const gid_t group = group_.value_or(now.st_gid);
  const bool is_given =
      (owner == now.st_uid && group == now.st_gid) || ::fchown(file.descriptor(), owner, group) == 0;
  const bool has_group = is_given || group == now.st_gid;

  mode_t mode = mode_;
  bool has_list = false;
  if (!list_.empty()) {
    const bool has_owner = (is_given ? owner : now.st_uid) == owner_;
    std::string list =
        list_naming(list_, has_owner ? std::nullopt : owner_, has_group ? std::nullopt : group_);
    if (is_directory) list = searchable_list(list);
    has_list = ::fsetxattr(file.descriptor(), access_list_key, list.data(), list.size(), 0) == 0;
    if (!has_list)
      mode = permissions_without_list({.mode = mode, .xattrs = encode_xattrs({{access_list_key, list_}})});
  }
  // Another group than the store's gets what everyone does.
  if (!has_group && !has_list) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3U;
  if (is_directory) {
    // The first directory of a shared store passes its group on to all that is made in it.
    const bool starts_sharing = !group_ && sharing() != Sharing::nobody;
    mode |= (mode & 0444) >> 2U | (starts_sharing ? S_ISGID : now.st_mode & S_ISGID);
  }
  // FAT has no modes, and a directory that was there may be somebody else's.
  if (mode != (now.st_mode & 07777) || !list_.empty()) ::fchmod(file.descriptor(), mode);
}

bool Access::is_lacking(const struct stat& status, bool is_empty) const {
  if (status.st_uid != ::geteuid()) return false;
  return (status.st_uid == 0 && owner_.value_or(0) != 0) ||
         (is_empty && (status.st_mode & 077) == 0 && (mode_ & 077) != 0);
}

}  // namespace sf
