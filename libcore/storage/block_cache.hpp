#pragma once

#include <mutex>

#include "storage/storage.hpp"

namespace sf {

/// Blocks of remote objects, as files in a directory that processes can share. It is only ever a help:
/// if it cannot be written, reads go on without it.
class BlockCache {
 public:
  /// Throws if the directory cannot be made.
  explicit BlockCache(const CacheOptions& options);

  /// Like Storage::read.
  using Fetch = std::function<size_t(uint64_t offset, char* into, size_t length)>;
  size_t read(std::string_view url, uint64_t offset, char* into, size_t length, const Fetch& fetch);
  void drop(std::string_view url, uint64_t offset, uint64_t length);

 private:
  std::string path_of(std::string_view url, uint64_t block) const;
  void store(const std::string& path, std::string_view bytes) const;
  uint64_t evict() const;

  std::string directory_;
  uint64_t limit_;
  /// Keeps threads from fetching one block together.
  std::array<std::mutex, 256> fetching_;
};

}  // namespace sf
