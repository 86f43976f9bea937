#include "fault/faulty_disk.hpp"

#include <filesystem>

namespace sf::test {

void FaultyDisk::fail_at(int step, Fault fault) {
  steps_left_ = step;
  fault_ = fault;
  failed_ = false;
}

std::unique_lock<std::mutex> FaultyDisk::step(const std::string& path) {
  std::unique_lock lock{mutex_};
  if (steps_left_-- == 0 || (failed_ && fault_ == Fault::crash)) {
    failed_ = true;
    throw IoError{"change", path, fault_ == Fault::full ? ENOSPC : EIO};
  }
  return lock;
}

// Removals stay, since that is the worse case.
void FaultyDisk::drop_unsynced() {
  std::error_code may_be_gone;
  for (const std::string& path : std::exchange(unsynced_bytes_, {}))
    std::filesystem::resize_file(path, 0, may_be_gone);
  for (const std::string& path : std::exchange(unsynced_names_, {}))
    std::filesystem::remove_all(path, may_be_gone);
}

File FaultyDisk::create(const std::string& path) {
  const auto lock = step(path);
  return Disk::create(path);
}

void FaultyDisk::write(const File& file, uint64_t offset, std::string_view bytes) {
  const auto lock = step(file.name());
  unsynced_bytes_.insert(file.name());
  Disk::write(file, offset, bytes);
}

void FaultyDisk::sync(const File& file) {
  const auto lock = step(file.name());
  unsynced_bytes_.erase(file.name());
}

void FaultyDisk::make_directory(const std::string& path) {
  const auto lock = step(path);
  if (!status_if_exists(path)) unsynced_names_.insert(path);
  Disk::make_directory(path);
}

void FaultyDisk::sync_directory(const std::string& path) {
  const auto lock = step(path);
  std::erase_if(unsynced_names_, [&](const std::string& name) {
    return std::filesystem::path{path} / "" == directory_of(name) + '/';
  });
}

void FaultyDisk::renamed(const std::string& from, const std::string& to) {
  if (unsynced_bytes_.erase(from) > 0) unsynced_bytes_.insert(to);
  unsynced_names_.insert(to);
}

bool FaultyDisk::rename_if_free(const std::string& from, const std::string& to) {
  const auto lock = step(to);
  if (!Disk::rename_if_free(from, to)) return false;
  renamed(from, to);
  return true;
}

void FaultyDisk::rename(const std::string& from, const std::string& to) {
  const auto lock = step(to);
  Disk::rename(from, to);
  renamed(from, to);
}

void FaultyDisk::remove(const std::string& path) {
  const auto lock = step(path);
  Disk::remove(path);
}

}  // namespace sf::test
