#include "io/disk.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

namespace sf {

namespace {

/// For exFAT and other file systems that have no links. The lock holds among the processes of one machine.
bool rename_under_lock(const std::string& from, const std::string& to) {
  const File directory = File::open(directory_of(to), O_RDONLY | O_DIRECTORY);
  while (::flock(directory.descriptor(), LOCK_EX) != 0) {
    if (errno != EINTR) throw IoError{"lock", directory.name(), errno};
  }
  if (struct stat status{}; ::lstat(to.c_str(), &status) == 0) return false;
  if (errno != ENOENT || ::rename(from.c_str(), to.c_str()) != 0) throw IoError{"create", to, errno};
  return true;
}

}  // namespace

Disk& Disk::real() {
  static Disk disk;
  return disk;
}

File Disk::create(const std::string& path, const Access& access) {
  before(Step::create, path);
  File file = File::open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  access.grant(file);
  return file;
}

File Disk::open_or_create(const std::string& path, const Access& access) {
  // Root must not be led elsewhere by a symlink in a user's store.
  constexpr int flags = O_RDWR | O_NOFOLLOW;
  if (std::optional<File> file = File::open_if_exists(path, flags)) {
    const struct stat status = file->status();
    if (status.st_nlink == 1 && access.is_lacking(status, status.st_size == 0)) access.grant(*file);
    return std::move(*file);
  }
  try {
    return create(path, access);
  } catch (const IoError& error) {
    if (error.code != EEXIST) throw;
  }
  return File::open(path, flags);
}

void Disk::write(const File& file, uint64_t offset, std::string_view bytes) {
  before(Step::write, file.name());
  file.write_at(offset, bytes);
  // Starts the write-back now, so that the sync at the end has little left to wait for.
  if (bytes.size() >= 64 * KiB) {
    ::sync_file_range(file.descriptor(), static_cast<off_t>(offset), static_cast<off_t>(bytes.size()),
                      SYNC_FILE_RANGE_WRITE);
  }
}

void Disk::sync(const File& file) {
  before(Step::sync, file.name());
  file.sync();
}

void Disk::make_directory(const std::string& path, const Access& access) {
  if (struct stat status{}; ::lstat(path.c_str(), &status) == 0) {
    std::error_code unreadable;
    if (!S_ISDIR(status.st_mode) || !access.is_lacking(status, true) ||
        !access.is_lacking(status, std::filesystem::is_empty(path, unreadable)))
      return;
  } else {
    before(Step::create, path);
    if (::mkdir(path.c_str(), 0700) != 0) {
      if (errno == EEXIST) return;
      throw IoError{"create", path, errno};
    }
  }
  access.grant(File::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
}

void Disk::sync_directory(const std::string& path) {
  before(Step::sync_directory, path);
  const File directory = File::open(path, O_RDONLY | O_DIRECTORY);
  // EINVAL comes from file systems, such as SMB, whose directory changes are synchronous.
  if (::fsync(directory.descriptor()) != 0 && errno != EINVAL) throw IoError{"sync", path, errno};
}

bool Disk::rename_if_free(const std::string& from, const std::string& to) {
  before(Step::rename, to);
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS and Lustre do not know the flag, but their link is atomic.
  if (errno == EINVAL || errno == ENOSYS) {
    if (::link(from.c_str(), to.c_str()) == 0) {
      ::unlink(from.c_str());
      return true;
    }
    if (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS) return rename_under_lock(from, to);
  }
  if (errno == EEXIST) return false;
  throw IoError{"create", to, errno};
}

void Disk::rename(const std::string& from, const std::string& to) {
  before(Step::rename, to);
  if (::rename(from.c_str(), to.c_str()) != 0) throw IoError{"replace", to, errno};
}

void Disk::remove(const std::string& path) {
  before(Step::remove, path);
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) throw IoError{"remove", path, errno};
}

}  // namespace sf
