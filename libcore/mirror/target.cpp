#include "mirror/target.hpp"

#include <unistd.h>

#include "base/entry_path.hpp"
#include "extract/restorer.hpp"
#include "io/disk.hpp"
#include "io/metadata.hpp"
#include "mirror/disk_content.hpp"

namespace sf {
namespace {

/// Makes the file if it is missing.
Timestamp time_of_state(const std::string& path, const Access& access) {
  return Timestamp::from(Disk::real().open_or_create(resolved_path(path), access).status().st_mtim);
}

/// Some file systems give the mtime for a ctime, or only whole seconds.
bool has_exact_ctime(const struct stat& status) {
  return status.st_ctim.tv_nsec != 0 && Timestamp::from(status.st_ctim) != Timestamp::from(status.st_mtim);
}

}  // namespace

MirrorTarget::MirrorTarget(const std::string& directory, const std::string& state, const Access& state_access,
                           const StoreId& store)
    : root_{make_directories(directory).open_at(".", O_RDONLY)},
      ledger_written_{time_of_state(state, state_access)},
      ledger_{state, concat(to_hex(bytes_of(store)), ' ', resolved_path(directory))},
      stage_{concat(".sfstream-stage-", to_hex(bytes_of(store)).substr(0, 16))},
      tree_{root_},
      stage_tree_{root_},
      touched_{16 * MiB, Sorter::Order::descending} {}

bool MirrorTarget::is_deserted() {
  bool is_empty = true;
  read_directory(root_.open_at(".", O_RDONLY),
                 [&](std::string_view name, unsigned char) { is_empty &= name == "lost+found"; });
  return is_empty && ledger_.complete_at() && !ledger_.empty();
}

std::string MirrorTarget::stage_on_disk() const {
  return join_path(root_.name(), stage_);
}

DiskMark MirrorTarget::mark_of(const struct stat& status, std::optional<ContentChecksums> checksums) {
  if (S_ISDIR(status.st_mode)) return {.inode = status.st_ino};
  return {status.st_ino, static_cast<uint64_t>(status.st_size), Timestamp::from(status.st_mtim),
          Timestamp::from(status.st_ctim), std::move(checksums)};
}

void MirrorTarget::put_with_new_ctime(const std::string& path, Placed placed) {
  const std::optional<struct stat> status = placed.entry.is_file() ? status_of(path) : std::nullopt;
  if (!status || status->st_ino != placed.mark.inode) return;
  placed.mark.ctime = Timestamp::from(status->st_ctim);
  placed.replaced = {};
  ledger_.put(path, placed);
}

ContentChecksums MirrorTarget::checksums_of(const std::string& path) {
  return read_checksums(directory(parent_of(path)), std::string{name_of(path)});
}

std::optional<ContentChecksums> MirrorTarget::checksums_if_untouched(const std::string& path,
                                                                     const DiskMark& mark) {
  try {
    const std::optional<struct stat> status = mark.inode != 0 ? status_of(path) : std::nullopt;
    if (status && S_ISREG(status->st_mode) && status->st_ino == mark.inode &&
        Timestamp::from(status->st_ctim) <= ledger_written_)
      return checksums_of(path);
    return std::nullopt;
  } catch (const IoError&) {
    // The run that follows reports the path.
    return std::nullopt;
  }
}

// An editor can keep the size and restore the mtime, but not the ctime. That changes with a rename, a link or
// a new mode too, so where it differs, the content decides.
bool MirrorTarget::is_unedited(const std::string& path, const struct stat& status, const DiskMark& mark) {
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return true;
  if (!mark.checksums) return false;
  const Timestamp ctime = Timestamp::from(status.st_ctim);
  if (has_exact_ctime(status) && ctime == mark.ctime) return true;
  const bool is_shared = status.st_nlink > 1 && has_exact_ctime(status);
  const std::string key = is_shared ? encode(mark.inode, ctime, hash64(encode(*mark.checksums))) : "";
  if (is_shared && unedited_.find(key)) return true;
  if (!has_checksums(directory(parent_of(path)), std::string{name_of(path)}, *mark.checksums)) return false;
  if (is_shared) unedited_.set(key, "");
  return true;
}

std::optional<struct stat> MirrorTarget::status_of(const std::string& path) {
  // A new directory is still in the stage while its entries are looked for.
  if (!absent_directory_.empty() && is_beneath(path, absent_directory_)) return std::nullopt;
  try {
    return status_at_if_exists(directory(parent_of(path)), std::string{name_of(path)});
  } catch (const IoError& error) {
    if (error.code != ENOENT && error.code != ENOTDIR && error.code != ELOOP) throw;
    if (parent_of(path) != stage_) absent_directory_ = parent_of(path);
    return std::nullopt;
  }
}

MirrorTarget::Found MirrorTarget::look_at(const std::string& path, const Entry* wanted) {
  Found found{.status = status_of(path)};
  if (!found.status) return found;
  found.own = ledger_.find(path);
  if (!found.own) return found;
  const DiskMark now = mark_of(*found.status, {});
  const auto matches = [&](const DiskMark& mark) {
    // Without lasting inode numbers, the checksums tell one file from another.
    return mark.inode != 0 && (mark.inode == now.inode || !has_lasting_inodes_) && mark.size == now.size &&
           (mark.mtime == now.mtime || (wanted != nullptr && wanted->mtime == now.mtime));
  };
  found.is_outdated = !matches(found.own->mark);
  if ((found.status->st_mode & S_IFMT) != found.own->entry.type() ||
      (found.is_outdated && !matches(found.own->replaced)) ||
      !is_unedited(path, *found.status, found.mark())) {
    found.own.reset();
  } else if (found.own->entry.is_file() && !found.is_outdated && found.own->mark.ctime != now.ctime) {
    found.own->mark.ctime = now.ctime;
    ledger_.put(path, *found.own);
  }
  return found;
}

void MirrorTarget::touch_directory(std::string_view path) {
  if (!path.empty() && path != stage_ && path != last_touched_) touched_.add(last_touched_ = path);
}

const File& MirrorTarget::open_parent(const std::string& path) {
  const std::string parent{parent_of(path)};
  if (parent == stage_) {
    if (!std::exchange(has_stage_, true)) ::mkdirat(root_.descriptor(), stage_.c_str(), 0700);
  } else if (!parent.empty() && std::exchange(last_opened_, parent) != parent) {
    touch_directory(parent);
    if (look_at(parent).own)
      Restorer::let_owner_write(tree_.directory(parent_of(parent)), std::string{name_of(parent)});
  }
  return directory(parent);
}

void MirrorTarget::rename(const std::string& from, const std::string& to, bool replace) {
  const File& source = open_parent(from);
  absent_directory_.clear();
  if (is_within(last_opened_, from) || is_within(last_opened_, to)) last_opened_.clear();
  const std::string old_name{name_of(from)};
  const std::string new_name{name_of(to)};
  const File& destination = open_parent(to);
  const auto attempt = [&](unsigned flags) {
    return ::renameat2(source.descriptor(), old_name.c_str(), destination.descriptor(), new_name.c_str(),
                       flags) == 0;
  };
  if (attempt(replace ? 0 : RENAME_NOREPLACE)) return;
  // Moving a directory writes to it. NFS does not know the flag.
  if (errno == EACCES || errno == EINVAL) {
    Restorer::let_owner_write(source, old_name);
    errno = EEXIST;
    if ((replace || !status_at_if_exists(destination, new_name)) && attempt(0)) return;
  }
  throw IoError{"rename", to, errno};
}

void MirrorTarget::link(const std::string& from, const std::string& to) {
  const File& source = directory(parent_of(from));
  if (::linkat(source.descriptor(), std::string{name_of(from)}.c_str(), open_parent(to).descriptor(),
               std::string{name_of(to)}.c_str(), 0) != 0) {
    throw IoError{"link", to, errno};
  }
}

bool MirrorTarget::remove(const std::string& path, bool is_directory) {
  if (::unlinkat(open_parent(path).descriptor(), std::string{name_of(path)}.c_str(),
                 is_directory ? AT_REMOVEDIR : 0) == 0 ||
      errno == ENOENT)
    return true;
  if (errno == ENOTEMPTY || errno == EEXIST) return false;
  throw IoError{"remove", path, errno};
}

void MirrorTarget::commit() {
  if (::syncfs(root_.descriptor()) != 0) throw IoError{"sync", root_.name(), errno};
  ledger_.commit();
}

// What was parked, holds something of a user's, and has not gone to its new name.
void MirrorTarget::put_back(const std::string& parked) {
  const std::optional<Placed> placed = ledger_.find(parked);
  const std::string name{name_of(placed ? placed->entry.path : parked)};
  const std::string old_path = placed ? placed->entry.path : name;
  const bool can_return =
      !status_of(old_path) && (parent_of(old_path).empty() || status_of(std::string{parent_of(old_path)}));
  rename(parked, can_return ? old_path : concat(name, '.', name_of(parked)), false);
}

// Only what was parked is in the ledger. A program that had it open may have written to it since.
bool MirrorTarget::was_edited_in_stage(const std::string& path, const struct stat& status) {
  const std::optional<Placed> parked = ledger_.find(path);
  return parked && status.st_nlink == 1 && !is_unedited(path, status, parked->mark);
}

void MirrorTarget::clear_stage(const std::function<void(const std::string&)>& fail) {
  SpillBuffer left;
  read_directory(root_.open_at(stage_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW),
                 [&](const char* name, unsigned char) { left.add_record(name); });
  for (SpillBuffer::RecordReader names = left.records(); const auto name = names.next();) {
    const std::string path = join_path(stage_, *name);
    try {
      const std::optional<struct stat> status = status_of(path);
      if (status && (was_edited_in_stage(path, *status) || !remove(path, S_ISDIR(status->st_mode))))
        put_back(path);
      ledger_.erase(path);
    } catch (const Error&) {
      fail(path);
    }
  }
  remove(stage_, true);
  stage_tree_.forget();
  has_stage_ = false;
}

void MirrorTarget::finish(const std::function<void(const std::string&)>& fail) {
  if (status_at_if_exists(root_, stage_)) clear_stage(fail);
  std::string last;
  while (const auto path = touched_.next()) {
    if (std::exchange(last, *path) == *path) continue;
    try {
      if (const Found found = look_at(last); found.own && found.own->entry.is_directory()) {
        Restorer::set_metadata(tree_.directory(parent_of(last)), std::string{name_of(last)}, found.own->entry,
                               true);
      }
    } catch (const IoError&) {
      fail(last);
    }
  }
  touched_ = Sorter{16 * MiB, Sorter::Order::descending};
  last_touched_.clear();
  last_opened_.clear();
  absent_directory_.clear();
  tree_.forget();
}

}  // namespace sf
