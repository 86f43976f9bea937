#include "pack/source_remover.hpp"

#include <unistd.h>

namespace sf {

void SourceRemover::remove(const std::string& path, SourceState read_as) {
  last_ = SourceName::of(path, last_);
  const File& directory = directories_.open(last_.directory);
  const std::optional<struct stat> status = status_at_if_exists(directory, last_.name);
  if (!status) return;
  const std::pair key{read_as.identity.device, read_as.identity.inode};
  const Timestamp ctime_when_read = read_as.ctime;
  if (const auto own = touched_.find(key); own != touched_.end() && own->second.first == read_as.ctime)
    read_as.ctime = own->second.second;
  if (SourceState::of(*status) != read_as)
    throw PathError{"changed after it was read, and so was not removed"};
  const File other_names =
      status->st_nlink > 1 ? directory.open_at(last_.name.c_str(), O_PATH | O_NOFOLLOW) : File{};
  if (::unlinkat(directory.descriptor(), last_.name.c_str(), 0) != 0 && errno != ENOENT)
    throw IoError{"remove", path, errno};
  constexpr size_t most_remembered = 100'000;
  if (!other_names) {
    touched_.erase(key);
  } else if (touched_.size() < most_remembered) {
    touched_[key] = {ctime_when_read, SourceState::of(other_names.status()).ctime};
  }
}

}  // namespace sf
