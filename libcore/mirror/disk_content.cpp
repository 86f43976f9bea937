#include "mirror/disk_content.hpp"

#include <functional>

#include "base/buffer.hpp"
#include "base/hash.hpp"
#include "io/metadata.hpp"

namespace sf {
namespace {

File open_content(const File& directory, const std::string& name) {
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
  try {
    return directory.open_at(name.c_str(), flags);
  } catch (const IoError& error) {
    if (error.code != EACCES) throw;
  }
  // A stored mode may keep even the owner from reading.
  const mode_t mode = status_at(directory, name).st_mode & 07777;
  ::fchmodat(directory.descriptor(), name.c_str(), mode | S_IRUSR, AT_SYMLINK_NOFOLLOW);
  File file = directory.open_at(name.c_str(), flags);
  ::fchmod(file.descriptor(), mode);
  return file;
}

std::string_view read_range(const File& file, uint64_t offset, uint64_t length, Buffer& buffer) {
  buffer.resize(length);
  return buffer.view(0, file.read_at(offset, buffer.data(), length));
}

/// Visits, a piece at a time, what is not a hole between two offsets.
void scan_data(const File& file, uint64_t offset, uint64_t end,
               const std::function<void(uint64_t, std::string_view)>& visit) {
  Buffer buffer;
  while (offset < end) {
    const DataRegion region =
        end - offset <= MiB ? DataRegion{offset, end} : next_data_region(file, offset, end);
    const uint64_t length = std::min(region.end - region.first, MiB);
    if (length == 0) return;
    visit(region.first, read_range(file, region.first, length, buffer));
    offset = region.first + length;
  }
}

bool is_all_zeros(const File& file, uint64_t offset, uint64_t end) {
  bool is_zeros = true;
  scan_data(file, offset, end, [&](uint64_t /*at*/, std::string_view bytes) {
    is_zeros = is_zeros && bytes.find_first_not_of('\0') == std::string_view::npos;
  });
  return is_zeros;
}

}  // namespace

ContentChecksums read_checksums(const File& directory, const std::string& name) {
  const File file = open_content(directory, name);
  ContentChecksums checksums;
  scan_data(file, 0, file.size(), [&](uint64_t offset, std::string_view bytes) {
    checksums.push_back({offset, static_cast<uint32_t>(bytes.size()), checksum_of(bytes)});
  });
  return checksums;
}

bool has_checksums(const File& directory, const std::string& name, const ContentChecksums& checksums) {
  const File file = open_content(directory, name);
  Buffer buffer;
  uint64_t reached = 0;
  for (const RangeChecksum& range : checksums) {
    if (!is_all_zeros(file, reached, range.offset) ||
        checksum_of(read_range(file, range.offset, range.length, buffer)) != range.checksum)
      return false;
    reached = range.offset + range.length;
  }
  return is_all_zeros(file, reached, file.size());
}

}  // namespace sf
