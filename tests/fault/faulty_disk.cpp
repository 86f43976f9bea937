#include "fault/faulty_disk.hpp"

#include <fcntl.h>

#include <filesystem>
#include <utility>

#include "base/entry_path.hpp"
#include "base/error.hpp"

namespace sf::test {

void FaultyDisk::fail_at(int step, Fault fault) {
  steps_left_ = step;
  fault_ = fault;
  failed_ = false;
}

void FaultyDisk::before(Step step, const std::string& path) {
  const std::lock_guard lock{mutex_};
  // SQLite writes a page at a time. The middle of such a run is one step, or the tests would take minutes.
  writes_in_a_row_ = step != Step::write ? 0 : path == last_path_ ? writes_in_a_row_ + 1 : 1;
  last_path_ = path;
  if ((writes_in_a_row_ <= 2 && steps_left_-- == 0) || (failed_ && fault_ == Fault::crash)) {
    failed_ = true;
    throw IoError{"change", path, fault_ == Fault::full ? ENOSPC : EIO};
  }
  if (step == Step::sync || step == Step::sync_directory) remember(path);
}

FaultyDisk::Durable* FaultyDisk::durable(const std::string& path) {
  std::optional<File> pin = File::open_if_exists(path, O_PATH);
  if (!pin) return nullptr;
  Durable& known = durable_[pin->status().st_ino];
  known.pin = std::move(*pin);
  return &known;
}

void FaultyDisk::remember(const std::string& path) {
  Durable& known = *durable(path);
  if (!S_ISDIR(known.pin.status().st_mode)) {
    known.bytes = File::open(path, O_RDONLY).read_all();
    return;
  }
  known.names.clear();
  for (const auto& entry : std::filesystem::directory_iterator{path}) {
    if (const Durable* child = durable(entry.path()))
      known.names[entry.path().filename()] = child->pin.status().st_ino;
  }
}

void FaultyDisk::forget_removed(const std::string& directory) {
  std::erase_if(durable(directory)->names,
                [&](const auto& named) { return !status_if_exists(join_path(directory, named.first)); });
  for (const auto& entry : std::filesystem::directory_iterator{directory}) {
    if (entry.is_directory()) forget_removed(entry.path());
  }
}

void FaultyDisk::restore(const std::map<ino_t, Durable>& disk, ino_t inode, const std::string& path) {
  const Durable& known = disk.at(inode);
  if (S_ISDIR(known.pin.status().st_mode)) {
    std::filesystem::create_directory(path);
    for (const auto& [name, child] : known.names) restore(disk, child, join_path(path, name));
  } else {
    File::open(path, O_WRONLY | O_CREAT).write(known.bytes);
  }
  remember(path);
}

void FaultyDisk::cut_power(Removals removals) {
  if (removals == Removals::stay) forget_removed(root_);
  const ino_t root = durable(root_)->pin.status().st_ino;
  std::filesystem::remove_all(root_);
  restore(std::exchange(durable_, {}), root, root_);
}

}  // namespace sf::test
