#include <sys/statvfs.h>

#include <map>
#include <mutex>

#include "storage/block_store.hpp"

namespace sf {
namespace {

/// The file is a ring of slots, so the oldest block gives way.
class ScratchBlocks final : public BlockStore {
 public:
  explicit ScratchBlocks(uint64_t size) : most_slots_{size / block_size} {}

  std::vector<Place> find(Blocks blocks) override {
    std::vector<Place> places(blocks.count);
    const std::lock_guard lock{mutex_};
    for (size_t at = 0; at < blocks.count; ++at) {
      if (const auto slot = slots_.find({blocks.object, blocks.first + at}); slot != slots_.end())
        places[at] = {file_, slot->second * block_size};
    }
    return places;
  }

  void put(uint64_t object, uint64_t first, std::string_view bytes) override {
    try {
      for (size_t at = 0; at < bytes.size(); at += block_size)
        put_block({object, first + at / block_size}, bytes.substr(at, block_size));
    } catch (const IoError&) {
      // Reads go on with the slots that there are.
      const std::lock_guard lock{mutex_};
      most_slots_ = owners_.size() - static_cast<size_t>(!owners_.empty());
    }
  }

  void drop(Blocks blocks) override {
    const std::lock_guard lock{mutex_};
    slots_.erase(slots_.lower_bound({blocks.object, blocks.first}),
                 slots_.lower_bound({blocks.object, blocks.first + blocks.count}));
  }

 private:
  using Key = std::pair<uint64_t, uint64_t>;

  void put_block(Key key, std::string_view bytes) {
    const std::lock_guard lock{mutex_};
    if (most_slots_ == 0) return;
    if (!file_) file_ = std::make_shared<const File>(File::temporary());
    if (next_ == owners_.size() && !may_grow()) most_slots_ = next_;
    if (next_ >= most_slots_) next_ = 0;
    if (next_ == owners_.size()) owners_.emplace_back();
    slots_.erase(std::exchange(owners_[next_], key));
    file_->write_at(next_ * block_size, bytes);
    slots_[key] = next_++;
  }

  /// The workers of a loader each have one of these, and must not fill the disk.
  bool may_grow() const {
    constexpr size_t slots_between_looks = 64;
    struct statvfs room{};
    return next_ % slots_between_looks != 1 || ::fstatvfs(file_->descriptor(), &room) != 0 ||
           room.f_bavail * room.f_frsize > 4 * next_ * block_size;
  }

  std::mutex mutex_;
  size_t most_slots_;
  std::shared_ptr<const File> file_;
  std::map<Key, size_t> slots_;
  std::vector<Key> owners_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<BlockStore> open_scratch_blocks(uint64_t size) {
  return std::make_unique<ScratchBlocks>(size);
}

}  // namespace sf
