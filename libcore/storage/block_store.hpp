#pragma once

#include <memory>
#include <vector>

#include "io/file.hpp"

namespace sf {

/// Where to keep copies of what is read from a remote location.
struct CacheOptions {
  /// Without one, a process keeps what it has fetched ahead in a temporary file.
  std::string directory;
  uint64_t size = 10 * GiB;
};

/// Keeps blocks of remote objects. It is only ever a help: it may forget a block or fail to take it, and what
/// it gives must be verified. Safe to use from several threads.
class BlockStore {
 public:
  static constexpr uint64_t block_size = 128 * KiB;
  struct Blocks {
    /// Any number that tells the object from others.
    uint64_t object = 0;
    uint64_t first = 0;
    uint64_t count = 0;
  };
  struct Place {
    /// Null if the block is absent.
    std::shared_ptr<const File> file;
    uint64_t offset = 0;
  };

  virtual ~BlockStore() = default;
  virtual std::vector<Place> find(Blocks blocks) = 0;
  /// Only an object's last block may be short.
  virtual void put(uint64_t object, uint64_t first, std::string_view bytes) = 0;
  virtual void drop(Blocks blocks) = 0;
};

/// In the directory of `options`, which a user's processes can share. Throws if that cannot be made.
std::unique_ptr<BlockStore> open_block_cache(const CacheOptions& options);
/// In a temporary file of at most `size` bytes.
std::unique_ptr<BlockStore> open_scratch_blocks(uint64_t size);

}  // namespace sf
