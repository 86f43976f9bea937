#include "storage/block_cache.hpp"

#include <unistd.h>

#include "base/buffer.hpp"
#include "base/entry_path.hpp"
#include "base/hash.hpp"
#include "io/directory.hpp"
#include "io/disk.hpp"
#include "io/lock.hpp"
#include "io/metadata.hpp"

namespace sf {
namespace {

constexpr uint64_t cache_block = 512 * KiB;
constexpr const char* total_name = "total";

}  // namespace

// Eviction deletes files, so it gets a folder of its own. That is private, as the bucket may be.
BlockCache::BlockCache(const CacheOptions& options)
    : directory_{join_path(options.directory, concat("sftools-blocks-", ::geteuid()))}, limit_{options.size} {
  make_directories(options.directory);
  if (::mkdir(directory_.c_str(), 0700) != 0 && errno != EEXIST) throw IoError{"create", directory_, errno};
  if (File::open(directory_, O_PATH | O_NOFOLLOW | O_DIRECTORY).status().st_uid != ::geteuid())
    throw Error{directory_, ": belongs to another user"};
}

std::string BlockCache::path_of(std::string_view url, uint64_t block) const {
  return concat(directory_, '/', to_hex(bytes_of(hash64(url))), '-', block);
}

size_t BlockCache::read(std::string_view url, uint64_t offset, char* into, size_t length,
                        const Fetch& fetch) {
  size_t done = 0;
  while (done < length) {
    const uint64_t block = (offset + done) / cache_block;
    const uint64_t skip = (offset + done) % cache_block;
    const size_t wanted = std::min<uint64_t>(length - done, cache_block - skip);
    const std::string path = path_of(url, block);
    std::unique_lock lock{fetching_[hash64(path) % fetching_.size()], std::defer_lock};
    std::optional<File> file = File::open_if_exists(path, O_RDONLY);
    if (!file) {
      lock.lock();
      file = File::open_if_exists(path, O_RDONLY);
    }
    if (file && file->read_at(skip, into + done, wanted) == wanted) {
      done += wanted;
      continue;
    }
    // One request for all that is left.
    Buffer blocks;
    blocks.resize((skip + length - done + cache_block - 1) / cache_block * cache_block);
    blocks.resize(fetch(block * cache_block, blocks.data(), blocks.size()));
    for (uint64_t at = 0; at < blocks.size(); at += cache_block)
      store(path_of(url, block + at / cache_block), blocks.view().substr(at, cache_block));
    return done +
           blocks.view().substr(std::min<size_t>(skip, blocks.size())).copy(into + done, length - done);
  }
  return done;
}

void BlockCache::drop(std::string_view url, uint64_t offset, uint64_t length) {
  for (uint64_t block = offset / cache_block; block * cache_block < offset + length; ++block)
    ::unlink(path_of(url, block).c_str());
}

void BlockCache::store(const std::string& path, std::string_view bytes) const {
  const std::string unfinished = join_path(directory_, "unfinished");
  try {
    const File total_file = File::open(join_path(directory_, total_name), O_RDWR | O_CREAT, 0600);
    if (!lock_file(total_file, 2)) return;
    uint64_t total = 0;
    const bool is_known =
        total_file.read_at(0, reinterpret_cast<char*>(&total), sizeof total) == sizeof total;
    if (!is_known || total + bytes.size() > limit_) total = evict();
    // Counted first, so that a crash leaves the total too high and never too low.
    total_file.write_at(0, bytes_of(total + bytes.size()));
    File::open(unfinished, O_WRONLY | O_CREAT | O_TRUNC, 0600).write(bytes);
    Disk::real().rename(unfinished, path);
  } catch (const IoError&) {
    ::unlink(unfinished.c_str());
  }
}

uint64_t BlockCache::evict() const {
  const File directory = open_directory(directory_, O_RDONLY);
  std::vector<std::tuple<Timestamp, uint64_t, std::string>> blocks;
  uint64_t total = 0;
  read_directory(directory, [&](const char* name, unsigned char) {
    const auto status =
        std::string_view{name} == total_name ? std::nullopt : status_at_if_exists(directory, name);
    if (status)
      total +=
          std::get<uint64_t>(blocks.emplace_back(Timestamp::from(status->st_mtim), status->st_size, name));
  });
  std::ranges::sort(blocks);
  const uint64_t target = limit_ - std::max(limit_ / 16, cache_block);
  for (const auto& [time, size, name] : blocks) {
    if (total > target && ::unlinkat(directory.descriptor(), name.c_str(), 0) == 0) total -= size;
  }
  return total;
}

}  // namespace sf
