#include "io/unfinished.hpp"

#include <unistd.h>

#include "base/coding.hpp"
#include "base/hash.hpp"
#include "io/accounts.hpp"
#include "io/directory.hpp"
#include "io/lock.hpp"

namespace sf {
namespace {

constexpr size_t host_digits = 8;

std::string host_prefix() {
  return to_hex(bytes_of(checksum_of(host_name()))) + '-';
}

constexpr LockRange in_use{0, 1};

/// Returns false if another process has it.
bool mark_in_use(const File& file) {
  try {
    return in_use.try_lock(file, LockRange::Mode::exclusive);
  } catch (const IoError&) {
    return true;
  }
}

/// Keeps the file locked, if it is.
bool is_abandoned(const File& file, std::string_view name) {
  constexpr int64_t day = 86400;
  const bool is_old = file.status().st_mtime + day < Timestamp::now().seconds;
  try {
    // A lock may not reach other machines, so their files count only once they are old.
    constexpr LockRange every_byte{0, 0};
    return (is_old || name.starts_with(host_prefix())) &&
           every_byte.try_lock(file, LockRange::Mode::exclusive);
  } catch (const IoError&) {
    return is_old;
  }
}

}  // namespace

std::string unfinished_name() {
  return host_prefix() + to_hex(bytes_of(random_digest()));
}

bool is_unfinished_name(std::string_view name) {
  return is_hex(take_until(name, '-'), host_digits) && is_hex(name, 2 * sizeof(Digest));
}

UnfinishedFile::UnfinishedFile(Disk& disk, const std::string& prefix, const std::optional<Access>& access) {
  // Until it is locked, another process may take it for abandoned.
  do {
    const std::string path = prefix + unfinished_name();
    file_ = access ? disk.create(path, *access) : File::open(path, O_RDWR | O_CREAT | O_EXCL);
  } while (!mark_in_use(file_) || !status_if_exists(file_.name()));
}

UnfinishedFile::~UnfinishedFile() {
  if (file_) ::unlink(file_.name().c_str());
}

File UnfinishedFile::keep(std::string new_path) {
  in_use.unlock(file_);
  file_.set_name(std::move(new_path));
  return std::exchange(file_, {});
}

void remove_abandoned(const std::string& prefix) {
  const std::optional<File> directory =
      File::open_if_exists(directory_of(prefix + '.'), O_RDONLY | O_DIRECTORY);
  if (!directory) return;
  const std::string_view start = std::string_view{prefix}.substr(prefix.rfind('/') + 1);
  read_directory(*directory, [&](const char* name, unsigned char) {
    const std::string_view whole = name;
    if (!whole.starts_with(start) || !is_unfinished_name(whole.substr(start.size()))) return;
    const File file{::openat(directory->descriptor(), name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC),
                    name};
    if (file && is_abandoned(file, whole.substr(start.size()))) ::unlinkat(directory->descriptor(), name, 0);
  });
}

}  // namespace sf
