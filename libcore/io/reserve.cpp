#include "io/reserve.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/coding.hpp"
#include "base/hash.hpp"

namespace sf {
namespace {

/// Enough for the segments, the journal and the checkpoint of a removal and a compaction.
constexpr int spare_inodes = 8;
constexpr uint64_t smallest_step = 4 * KiB;

/// Zeros would take no room on a file system that compresses.
void write_noise(const File& file, uint64_t from, uint64_t to) {
  std::string noise;
  for (uint64_t at = from; at < to; at += noise.size()) {
    noise.clear();
    while (noise.size() < std::min(to - at, 256 * KiB))
      noise += bytes_of(hash64(bytes_of(at + noise.size())));
    file.write_at(at, noise);
  }
}

void grow(const File& file, uint64_t wanted) {
  uint64_t size = file.size();
  for (uint64_t step = wanted - size; size < wanted && step >= smallest_step;) {
    step = std::min(step, wanted - size);
    if (::fallocate(file.descriptor(), 0, static_cast<off_t>(size), static_cast<off_t>(step)) == 0) {
      size += step;
    } else if (errno == EOPNOTSUPP) {
      return write_noise(file, size, wanted);
    } else {
      step /= 2;
    }
  }
}

}  // namespace

std::string Reserve::spare_inode(int number) const {
  return concat(spare_folder_, "/spare-", number);
}

uint64_t Reserve::wanted(Size size, uint64_t held) const {
  struct statvfs disk{};
  if (::statvfs(directory_of(path_).c_str(), &disk) != 0) return size.least;
  const uint64_t total = disk.f_blocks * disk.f_frsize;
  const bool is_getting_full = disk.f_bavail * disk.f_frsize + held < std::max(4 * size.most, total / 50);
  return std::max(size.least, is_getting_full ? std::min(size.most, total / 8) : 0);
}

void Reserve::keep(Size size, const Access& access) {
  try {
    const std::optional<struct stat> status = status_if_exists(path_);
    const uint64_t held = status ? status->st_size : 0;
    if (const uint64_t bytes = wanted(size, held); bytes > held) {
      const File file = disk_.open_or_create(path_, access);
      if (file.status().st_nlink == 1) grow(file, bytes);
    }
    if (spare_folder_.empty() || status_if_exists(spare_inode(spare_inodes))) return;
    for (int number = 1; number <= spare_inodes; ++number) disk_.make_directory(spare_inode(number), access);
  } catch (const IoError&) {
    // A smaller reserve is all there can be. The work itself reports what is wrong with the disk.
    return;
  }
}

bool Reserve::release() {
  bool released = ::unlink(path_.c_str()) == 0;
  for (int number = spare_folder_.empty() ? 0 : spare_inodes; number > 0; --number)
    released |= ::rmdir(spare_inode(number).c_str()) == 0;
  return released;
}

}  // namespace sf
