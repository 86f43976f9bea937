#include "io/directory.hpp"

#include <dirent.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <filesystem>

#include "base/buffer.hpp"
#include "base/entry_path.hpp"

namespace sf {

void read_directory(const File& directory, const std::function<void(const char*, unsigned char)>& visit) {
  Buffer records;
  records.resize(64 * KiB);
  for (;;) {
    // glibc has no function for this before 2.30.
    const ssize_t length = ::syscall(SYS_getdents64, directory.descriptor(), records.data(), records.size());
    if (length < 0) throw IoError{"list", directory.name(), errno};
    if (length == 0) return;
    for (ssize_t at = 0; at < length;) {
      const auto* record = reinterpret_cast<const dirent64*>(records.data() + at);
      const std::string_view name = record->d_name;
      if (name != "." && name != "..") visit(record->d_name, record->d_type);
      at += record->d_reclen;
    }
  }
}

File open_directory(const std::string& path, int flags) {
  File reached;
  for (std::string_view rest = path;;) {
    const size_t length =
        rest.size() < PATH_MAX ? rest.size() : std::min<size_t>(rest.rfind('/', PATH_MAX - 1), PATH_MAX);
    const bool last = length == rest.size();
    const std::string step{rest.substr(0, length)};
    const int descriptor = ::openat(reached ? reached.descriptor() : AT_FDCWD, step.c_str(),
                                    (last ? flags : O_PATH) | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) throw IoError{"open", path, errno};
    reached = File{descriptor, path};
    if (last) return reached;
    rest.remove_prefix(length + 1);
  }
}

File make_directories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw IoError{"create", path, error.value()};
  return open_directory(path);
}

namespace {

std::string resolved_if_possible(const std::string& path) {
  try {
    return resolved_path(path);
  } catch (const IoError&) {
    return path;
  }
}

}  // namespace

std::shared_ptr<const KnownDirectory> KnownDirectory::of(const File& directory) {
  return std::make_shared<KnownDirectory>(
      KnownDirectory{directory.name(), resolved_if_possible(directory.name()),
                     FileIdentity::of(directory.status()), VolumeTraits::of(directory)});
}

std::shared_ptr<const KnownDirectory> KnownDirectory::of(const File& directory, const KnownDirectory& parent,
                                                         std::string_view name) {
  const FileIdentity identity = FileIdentity::of(directory.status());
  return std::make_shared<KnownDirectory>(KnownDirectory{
      directory.name(), join_path(parent.resolved, name == "." ? "" : name), identity,
      identity.device == parent.identity.device ? parent.volume : VolumeTraits::of(directory)});
}

File KnownDirectory::open() const {
  File directory = open_directory(path);
  const FileIdentity now = FileIdentity::of(directory.status());
  const bool is_renumbered = now != identity && !volume.has_own_metadata && now.device == identity.device &&
                             resolved_if_possible(path) == resolved;
  if (now != identity && !is_renumbered) throw IoError{"open", path, ESTALE};
  return directory;
}

const File& DirectoryCache::open(const std::shared_ptr<const KnownDirectory>& directory) {
  const auto known =
      std::ranges::find(open_, directory, [](const auto& each) -> auto& { return each.first; });
  if (known != open_.end()) {
    std::rotate(known, known + 1, open_.end());
  } else {
    if (open_.size() == most_) open_.erase(open_.begin());
    open_.emplace_back(directory, directory->open());
  }
  return open_.back().second;
}

const File& ConfinedTree::directory(std::string_view path, Missing missing) {
  // Also for the root, whose caller may be about to move or remove the directory that is open.
  if (!is_within(path, path_)) path_.clear();
  if (path.empty()) return root_;
  for (std::string_view rest = relative_to(path, path_); !rest.empty();) {
    const std::string name{take_name(rest)};
    const File& parent = path_.empty() ? root_ : current_;
    if (!is_valid_name(name)) throw IoError{"open", join_path(root_.name(), path), EINVAL};
    // The open below reports whatever stands in the way.
    if (missing == Missing::create) ::mkdirat(parent.descriptor(), name.c_str(), 0777);
    current_ = parent.open_at(name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW);
    if (!path_.empty()) path_ += '/';
    path_ += name;
  }
  return current_;
}

}  // namespace sf
