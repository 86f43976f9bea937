#include "content/frame_cache.hpp"

#include <sys/mman.h>

namespace sf {

/// Room for a frame. In pages of the usual size, faults would take as long as the decoding.
class FrameMemory {
 public:
  FrameMemory() = default;
  explicit FrameMemory(size_t size)
      : size_{size < huge_page / 2 ? size : (size + huge_page - 1) / huge_page * huge_page},
        bytes_{static_cast<char*>(size_ < huge_page ? std::malloc(size_)
                                                    : std::aligned_alloc(huge_page, size_))} {
    if (!bytes_) throw std::bad_alloc{};
    if (size_ >= huge_page) ::madvise(bytes_.get(), size_, MADV_HUGEPAGE);
  }

  char* data() const { return bytes_.get(); }
  bool suits(size_t size) const { return bytes_ && size <= size_ && size > size_ / 2; }

 private:
  static constexpr size_t huge_page = 2 * MiB;
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  size_t size_ = 0;
  std::unique_ptr<char, Free> bytes_;
};

struct FrameCache::Frame {
  Key key;
  size_t size = 0;
  FrameMemory plain;
  std::mutex mutex;
  /// These two go once all is decoded.
  Buffer stored;
  std::optional<FrameDecoder> decoder;
  /// What lies before this never changes, and so can be read without the mutex.
  std::atomic<size_t> decoded = 0;
  std::atomic<size_t> served = 0;
};

void FrameCache::remove(Order::iterator frame) {
  weight_ -= (*frame)->size;
  frames_.erase((*frame)->key);
  order_.erase(frame);
}

std::shared_ptr<FrameCache::Frame> FrameCache::frame_of(const Slice& slice) {
  const Key key{slice.aggregate, slice.offset};
  const std::lock_guard lock{mutex_};
  if (const auto known = frames_.find(key); known != frames_.end()) {
    order_.splice(order_.begin(), order_, known->second);
    return order_.front();
  }
  auto frame = std::make_shared<Frame>();
  frame->key = key;
  frame->size = slice.decoded_size();
  // Fresh memory costs as much as decoding, so a reader gets more only once most of its frames come again.
  if (met_.size() > 100'000) met_.clear();
  const bool is_new = met_.insert(key).second;
  repeats_ = is_new ? std::max(repeats_ - 1, 0) : repeats_ + 1;
  if (constexpr int many = 128; repeats_ >= many) {
    limit_ = std::min(2 * limit_, budget_);
    repeats_ = 0;
  }
  constexpr size_t most_frames = 1024;
  const auto give_way = [&](Order::iterator old) {
    // Memory that is used again costs no page faults.
    if (old->use_count() == 1 && (*old)->plain.suits(frame->size)) frame->plain = std::move((*old)->plain);
    remove(old);
  };
  // On its first pass, a reader in order does not come back to a frame that it has had all of.
  const auto spent = std::ranges::find_if(
      order_, [](const auto& old) { return old->served >= old->size && old.use_count() == 1; });
  if (is_new && spent != order_.end()) give_way(spent);
  while (!order_.empty() && (weight_ + frame->size > limit_ || order_.size() >= most_frames))
    give_way(std::prev(order_.end()));
  weight_ += frame->size;
  frames_[key] = order_.insert(order_.begin(), frame);
  return frame;
}

FrameCache::Decoded FrameCache::decode(const Slice& slice, size_t needed, size_t wanted,
                                       const std::function<void(Buffer&)>& fetch) {
  const std::shared_ptr<Frame> frame = frame_of(slice);
  if (frame->decoded < needed) {
    const std::lock_guard lock{frame->mutex};
    if (!frame->decoder && frame->decoded == 0) {
      frame->stored.resize(slice.frame_size);
      fetch(frame->stored);
      if (!frame->plain.suits(frame->size)) frame->plain = FrameMemory{frame->size};
      frame->decoder.emplace(frame->stored.view(), frame->plain.data(), frame->size);
    }
    const size_t before = frame->decoded;
    if (frame->decoder) frame->decoded = frame->decoder->decode_until(needed);
    bytes_decoded_ += frame->decoded - before;
    if (frame->decoded == frame->size) {
      frame->decoder.reset();
      frame->stored = {};
    }
  }
  frame->served += wanted;
  return {{frame->plain.data(), frame->decoded}, frame};
}

void FrameCache::drop(const Slice& slice) {
  const std::lock_guard lock{mutex_};
  if (const auto known = frames_.find({slice.aggregate, slice.offset}); known != frames_.end())
    remove(known->second);
}

}  // namespace sf
