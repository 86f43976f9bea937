#include "pack/source_reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "pack/writer_watch.hpp"

namespace sf {
namespace {

/// An edit within the clock tick of the last one would leave the ctime as it is, so that tick must be over
/// first.
void let_tick_pass(PendingChange& change) {
  const Timestamp ctime = change.state.ctime;
  for (int waits = 0; waits < 12; ++waits) {
    timespec coarse{};
    ::clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
    // Where times are whole seconds the wait is too long. Without a stamp, the next run compares the content.
    if (ctime.nanoseconds == 0 && coarse.tv_sec - ctime.seconds < 2) change.entry.stamp = 0;
    if (Timestamp::from(coarse) > ctime || ctime > Timestamp::now()) return;
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

File open_source(const File& directory, const PackItem& item) {
  // O_NONBLOCK is for a FIFO that has taken the file's place since it was looked at.
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
  // A new access time would be one more write to the disk for each file. Only its owner may leave that out.
  static const uid_t user = ::geteuid();
  try {
    if (user == 0 || user == item.change.entry.attributes.uid)
      return directory.open_at(item.source.name.c_str(), flags | O_NOATIME);
  } catch (const IoError& error) {
    if (error.code != EPERM) throw;
  }
  return directory.open_at(item.source.name.c_str(), flags);
}

/// Returns whether the file was as long as the item says.
bool read_data(const File& file, const PackItem& item, ContentSink& sink) {
  const uint64_t size = item.change.entry.size;
  for (uint64_t offset = 0; offset < size;) {
    const DataRegion region = item.sparse ? next_data_region(file, offset, size) : DataRegion{0, size};
    for (offset = region.first; offset < region.end;) {
      const size_t length = std::min(region.end - offset, 2 * MiB);
      if (file.read_at(offset, sink.room(offset, length), length) != length) return false;
      offset += length;
    }
  }
  // Files in /proc claim to be empty.
  char more = 0;
  return size > 0 || file.read_at(0, &more, 1) == 0;
}

void read_regular_file(PackItem& item, const File& directory, ContentSink& sink, bool leave_open_files) {
  PendingChange& change = item.change;
  const VolumeTraits volume = item.source.directory->volume;
  const uint64_t expected_size = change.entry.size;
  constexpr int attempts = 3;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const File file = open_source(directory, item);
    item.is_being_written = leave_open_files && WriterWatch{file, volume}.sees_writer();
    if (item.is_being_written) return;
    let_tick_pass(change);
    const bool whole = read_data(file, item, sink);
    change.entry.attributes.xattrs = read_xattrs(file);
    const struct stat after = file.status();
    if (change.state.is_same_as(SourceState::of(after), volume)) {
      if (!whole) throw PathError{"does not have the size that it claims"};
      return;
    }
    sink.restart();
    if (!S_ISREG(after.st_mode) || static_cast<uint64_t>(after.st_size) > 2 * expected_size + 8 * MiB) break;
    describe_source(after, item);
  }
  throw PathError{"changed while it was being read"};
}

}  // namespace

void describe_source(const struct stat& status, PackItem& item) {
  describe(status, item.change.entry);
  item.change.state = SourceState::of(status);
  // A ctime that only repeats the mtime misses a change under the same mtime, so the content must be
  // compared.
  const SourceState& state = item.change.state;
  if (!item.source.directory->volume.has_own_metadata && state.ctime == state.mtime)
    item.change.entry.stamp = 0;
  item.sparse = status.st_size > 4096 && status.st_blocks * 512 < status.st_size;
}

void read_source(PackItem& item, DirectoryCache& directories, ContentSink& sink, bool leave_open_files) {
  Entry& entry = item.change.entry;
  try {
    const File& directory = directories.open(item.source.directory);
    if (entry.is_file()) return read_regular_file(item, directory, sink, leave_open_files);
    if (entry.is_symlink()) {
      entry.set_target(read_link(directory, item.source.name));
    }
    entry.attributes.xattrs = read_xattrs(directory, item.source.name);
  } catch (const PathError&) {
    item.error = std::current_exception();
  } catch (const IoError&) {
    item.error = std::current_exception();
  }
}

}  // namespace sf
