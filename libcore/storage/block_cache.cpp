#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "base/coding.hpp"
#include "base/entry_path.hpp"
#include "io/directory.hpp"
#include "io/lock.hpp"
#include "io/metadata.hpp"
#include "io/user_directory.hpp"
#include "storage/block_store.hpp"

namespace sf {
namespace {

/// One file holds the blocks of an object, or of 256 MiB of it, in the order in which they came. It starts
/// with their offsets.
class BlockCache final : public BlockStore {
 public:
  // Eviction deletes files, so it gets a folder of its own. That is private, as the bucket may be.
  explicit BlockCache(const CacheOptions& options)
      : directory_{
            make_private_directory(join_path(options.directory, concat("sftools-blocks-", ::geteuid())))},
        limit_{options.size} {}

  std::vector<Place> find(Blocks blocks) override {
    std::vector<Place> places(blocks.count);
    for_each_file(blocks, [&](const std::string& path, Blocks part) {
      std::optional<File> opened = File::open_if_exists(path, O_RDONLY);
      if (!opened) return;
      const auto file = std::make_shared<const File>(std::move(*opened));
      std::vector<uint32_t> offsets(part.count);
      file->read_at(index_offset(part.first), reinterpret_cast<char*>(offsets.data()),
                    part.count * sizeof(uint32_t));
      for (size_t at = 0; at < part.count; ++at) {
        if (offsets[at] != 0) places[part.first - blocks.first + at] = {file, offsets[at]};
      }
    });
    return places;
  }

  void put(uint64_t object, uint64_t first, std::string_view bytes) override {
    if (bytes.size() + index_size > limit_) return;
    for_each_file({object, first, (bytes.size() + block_size - 1) / block_size}, [&](const std::string& path,
                                                                                     Blocks part) {
      append(path, part, bytes.substr((part.first - first) * block_size, part.count * block_size));
    });
  }

  void drop(Blocks blocks) override {
    for_each_file(blocks, [](const std::string& path, Blocks part) {
      File::open(path, O_WRONLY)
          .write_at(index_offset(part.first), std::string(part.count * sizeof(uint32_t), '\0'));
    });
  }

 private:
  static constexpr uint64_t blocks_per_file = 2048;
  static constexpr uint64_t index_size = blocks_per_file * sizeof(uint32_t);
  static constexpr const char* total_name = "total";

  static uint64_t index_offset(uint64_t block) { return block % blocks_per_file * sizeof(uint32_t); }

  void for_each_file(Blocks blocks, const std::function<void(const std::string&, Blocks)>& visit) const {
    for (uint64_t first = blocks.first, count = 0; first < blocks.first + blocks.count; first += count) {
      count = std::min(blocks.first + blocks.count - first, blocks_per_file - first % blocks_per_file);
      try {
        visit(concat(directory_, '/', to_hex(bytes_of(blocks.object)), '.', first / blocks_per_file),
              {blocks.object, first, count});
      } catch (const IoError&) {
        // Reads go on without the cache.
        continue;
      }
    }
  }

  void append(const std::string& path, Blocks blocks, std::string_view bytes) {
    // A process that is stopped within this must not hold up the others.
    constexpr double patience_seconds = 0.2;
    const std::lock_guard in_process{mutex_};
    const File total_file = File::open(join_path(directory_, total_name), O_RDWR | O_CREAT, 0600);
    if (!lock_file(total_file, std::exchange(is_held_up_, true) ? 0 : patience_seconds)) return;
    is_held_up_ = false;
    // A child of fork() may have the descriptor too, so closing it would not unlock it.
    const std::unique_ptr<const File, void (*)(const File*)> unlock{
        &total_file, [](const File* file) { ::flock(file->descriptor(), LOCK_UN); }};
    const uint64_t most_added = bytes.size() + index_size;
    uint64_t total = 0;
    const bool is_known =
        total_file.read_at(0, reinterpret_cast<char*>(&total), sizeof total) == sizeof total;
    if (!is_known || total + most_added > limit_)
      total = evict_down_to(limit_ - std::max(limit_ / 16, most_added));
    // Counted first, so that a crash leaves the total too high and never too low.
    total_file.write_at(0, bytes_of(total + most_added));
    const File file = File::open(path, O_WRONLY | O_CREAT, 0600);
    const uint64_t end = std::max(file.size(), index_size);
    if (end + bytes.size() > UINT32_MAX) return file.truncate(0);
    file.write_at(end, bytes);
    std::string offsets;
    for (uint64_t at = 0; at < blocks.count; ++at)
      offsets += bytes_of(static_cast<uint32_t>(end + at * block_size));
    file.write_at(index_offset(blocks.first), offsets);
  }

  /// Removes the files that have not grown for longest, and returns the size of the rest.
  uint64_t evict_down_to(uint64_t target) const {
    const File directory = open_directory(directory_, O_RDONLY);
    std::vector<std::tuple<Timestamp, uint64_t, std::string>> files;
    uint64_t total = 0;
    read_directory(directory, [&](const char* name, unsigned char) {
      const auto status =
          std::string_view{name} == total_name ? std::nullopt : status_at_if_exists(directory, name);
      if (status)
        total +=
            std::get<uint64_t>(files.emplace_back(Timestamp::from(status->st_mtim), status->st_size, name));
    });
    std::ranges::sort(files);
    for (const auto& [time, size, name] : files) {
      if (total > target && ::unlinkat(directory.descriptor(), name.c_str(), 0) == 0) total -= size;
    }
    return total;
  }

  std::string directory_;
  uint64_t limit_;
  std::mutex mutex_;
  bool is_held_up_ = false;
};

}  // namespace

std::unique_ptr<BlockStore> open_block_cache(const CacheOptions& options) {
  return std::make_unique<BlockCache>(options);
}

}  // namespace sf
