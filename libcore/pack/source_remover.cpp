#include "pack/source_remover.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "pack/source_age.hpp"
#include "pack/writer_watch.hpp"

namespace sf {
namespace {

constexpr std::string_view leaving_prefix = ".sfpack-leaving-";
constexpr std::string_view has_changed = "changed after it was read, and so was not removed";

/// Returns false if `to` exists. Unlike Disk::rename_if_free it never links and unlinks, since a new file
/// could take the old name in between.
bool move_unless_taken(const File& directory, const std::string& from, const std::string& to) {
  const int at = directory.descriptor();
  if (::renameat2(at, from.c_str(), at, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (errno == EINVAL || errno == ENOSYS) {
    if (struct stat status{}; ::fstatat(at, to.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return false;
    if (::renameat(at, from.c_str(), at, to.c_str()) == 0) return true;
  }
  if (const int code = errno; code != EEXIST)
    throw IoError{"rename", join_path(directory.name(), from), code};
  return false;
}

std::string leaving_name(const std::string& name) {
  const bool stays = name.starts_with(leaving_prefix) || leaving_prefix.size() + name.size() > NAME_MAX;
  return stays ? name : concat(leaving_prefix, name);
}

}  // namespace

std::string path_before_removal(std::string path) {
  if (const std::string_view name = name_of(path);
      name.starts_with(leaving_prefix) && is_valid_name(name.substr(leaving_prefix.size())))
    path.erase(path.size() - name.size(), leaving_prefix.size());
  return path;
}

// An unlink cannot be taken back, and acts on whatever has the name by then. So the file first moves to a
// name that no producer opens or replaces, and is judged there.
void SourceRemover::unlink_unless(const File& directory,
                                  const std::function<bool(const struct stat&)>& is_in_use) const {
  const std::string aside = leaving_name(last_.name);
  const auto move = [&](const std::string& from, const std::string& to) {
    return from == to || move_unless_taken(directory, from, to);
  };
  if (!move(last_.name, aside)) throw PathError{"was not removed, since ", aside, " is in the way"};
  if (is_in_use(status_at(directory, aside))) {
    // If a new file has taken the name, the next run finds this one where it is.
    move(aside, last_.name);
    throw PathError{has_changed};
  }
  if (::unlinkat(directory.descriptor(), aside.c_str(), 0) != 0) throw IoError{"remove", last_.path(), errno};
}

void SourceRemover::remove(const std::string& path, SourceState read_as) {
  last_ = SourceName::of(path, last_);
  const File& directory = directories_.open(last_.directory);
  const VolumeTraits volume = last_.directory->volume;
  const std::optional<struct stat> named = status_at_if_exists(directory, last_.name);
  if (!named) return;
  const Age age = age_of(read_as, Timestamp::now(), min_age_);
  const std::pair key{read_as.identity.device, read_as.identity.inode};
  const Timestamp ctime_when_read = read_as.ctime;
  if (const auto own = touched_.find(key); own != touched_.end() && own->second.first == read_as.ctime)
    read_as.ctime = own->second.second;

  const bool is_file = S_ISREG(named->st_mode);
  const File file = directory.open_at(last_.name.c_str(),
                                      O_NOFOLLOW | (is_file ? O_RDONLY | O_NONBLOCK | O_NOCTTY : O_PATH));
  std::optional<WriterWatch> watch;
  if (is_file) watch.emplace(file, volume);
  if (!read_as.is_same_as(SourceState::of(file.status()), volume) || age == Age::young)
    throw PathError{has_changed};
  if (watch && watch->sees_writer())
    throw PathError{"was opened for writing after it was read, and so was not removed"};
  if (watch && !watch->blindness().empty() && age == Age::unknown) {
    throw PathError{"is packed but not removed: ", watch->blindness(),
                    ", so there is no telling whether it is still being written",
                    min_age_ ? ", and its ctime is in the future"
                             : "; --min-age says how long a finished file has been left alone"};
  }
  unlink_unless(directory, [&](const struct stat& moved) {
    read_as.ctime = SourceState::of(moved).ctime;
    return !read_as.is_same_as(SourceState::of(moved), volume) || (watch && watch->sees_writer());
  });

  constexpr size_t most_remembered = 100'000;
  if (named->st_nlink <= 1) {
    touched_.erase(key);
  } else if (touched_.size() < most_remembered) {
    touched_[key] = {ctime_when_read, SourceState::of(file.status()).ctime};
  }
}

}  // namespace sf
