#include "content/frame_cache.hpp"

#include <sys/mman.h>

#include "base/coding.hpp"

namespace sf {
namespace {

constexpr size_t most_frames = 1024;
constexpr size_t most_frames_remembered = 100'000;
/// Shares of a frame that have been served.
constexpr double share_when_read_through = 0.875;
constexpr double share_when_read_in_order = 0.25;
/// In a cache that holds fewer, decoding ahead would push out those in use.
constexpr size_t fewest_frames_to_decode_ahead = 16;

}  // namespace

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
  /// Guarded by the mutex of the cache.
  ServedPages served;
  size_t requests = 0;
  bool has_led_on = false;
};

void FrameCache::remove(Order::iterator frame) {
  weight_ -= (*frame)->size;
  frames_.erase((*frame)->key);
  order_.erase(frame);
}

std::shared_ptr<FrameCache::Frame> FrameCache::frame_for(const Slice& slice,
                                                         std::span<const ChunkPlace> chunks) {
  const Key key{slice.aggregate, slice.offset};
  const std::lock_guard lock{mutex_};
  const auto known = frames_.find(key);
  if (known != frames_.end()) order_.splice(order_.begin(), order_, known->second);
  const std::shared_ptr<Frame> frame =
      known != frames_.end() ? order_.front() : add_frame(key, slice.decoded_size());
  ++frame->requests;
  for (const ChunkPlace& chunk : chunks) frame->served.add(chunk);
  return frame;
}

std::shared_ptr<FrameCache::Frame> FrameCache::add_frame(const Key& key, size_t size) {
  auto frame = std::make_shared<Frame>();
  frame->key = key;
  frame->size = size;
  frame->served = ServedPages{size};
  // Fresh memory costs as much as decoding, so a reader gets more only once most of its frames come again.
  if (met_.size() > most_frames_remembered) met_.clear();
  const bool is_new = met_.insert(key).second;
  repeats_ = is_new ? std::max(repeats_ - 1, 0) : repeats_ + 1;
  if (constexpr int many = 128; repeats_ >= many) {
    limit_ = std::min(2 * limit_, budget_);
    repeats_ = 0;
  }
  const auto give_way = [&](Order::iterator old) {
    // Memory that is used again costs no page faults.
    if (old->use_count() == 1 && (*old)->plain.suits(frame->size)) frame->plain = std::move((*old)->plain);
    remove(old);
  };
  // On its first pass, a reader in order does not come back for what it has had of a frame.
  const auto spent = std::find_if(order_.rbegin(), order_.rend(), [](const auto& old) {
    return old.use_count() == 1 && old->decoded == old->size &&
           old->served.share() >= share_when_read_through;
  });
  if (is_new && spent != order_.rend()) {
    const Frame& old = **spent;
    FrameRemnant remnant{{old.plain.data(), old.size}, old.served};
    if (const size_t weight = remnant.size(); weight > 0)
      remnants_.insert(encode(old.key.first, old.key.second), std::move(remnant), weight);
    give_way(std::prev(spent.base()));
    constexpr unsigned most_credit = 4;
    credit_ = std::min(credit_ + 1, most_credit);
  }
  while (!order_.empty() && (weight_ + frame->size > limit_ || order_.size() >= most_frames))
    give_way(std::prev(order_.end()));
  weight_ += frame->size;
  frames_[key] = order_.insert(order_.begin(), frame);
  return frame;
}

void FrameCache::decode(Frame& frame, const Slice& slice, size_t needed, const Fetch& fetch) {
  if (frame.decoded >= needed) return;
  const std::lock_guard lock{frame.mutex};
  if (!frame.decoder && frame.decoded == 0) {
    frame.stored.resize(slice.frame_size);
    fetch(frame.stored);
    if (!frame.plain.suits(frame.size)) frame.plain = FrameMemory{frame.size};
    frame.decoder.emplace(frame.stored.view(), frame.plain.data(), frame.size);
  }
  const size_t before = frame.decoded;
  if (frame.decoder) frame.decoded = frame.decoder->decode_until(needed);
  bytes_decoded_ += frame.decoded - before;
  if (frame.decoded == frame.size) {
    frame.decoder.reset();
    frame.stored = {};
  }
}

void FrameCache::read(const Slice& slice, std::span<const ChunkPlace> chunks, const Fetch& fetch,
                      const Take& take) {
  size_t done = 0;
  if (const auto remnant = remnants_.find(encode(slice.aggregate, slice.offset))) {
    for (std::optional<std::string_view> bytes; done < chunks.size() && (bytes = remnant->find(chunks[done]));
         ++done)
      take(done, bytes);
  }
  if (done == chunks.size()) return;
  const std::shared_ptr<Frame> frame = frame_for(slice, chunks.subspan(done));
  size_t needed = 0;
  for (const ChunkPlace& chunk : chunks.subspan(done))
    needed = std::max<size_t>(needed, chunk.offset + chunk.length);
  decode(*frame, slice, needed, fetch);
  for (; done < chunks.size(); ++done)
    take(done, chunk_in_frame(chunks[done], {frame->plain.data(), frame->decoded}));
}

bool FrameCache::should_decode_next(const Slice& slice) {
  const std::lock_guard lock{mutex_};
  const auto known = frames_.find({slice.aggregate, slice.offset});
  if (known == frames_.end() || credit_ == 0) return false;
  Frame& frame = **known->second;
  // Threads that each ask for a whole frame never meet.
  if (frame.requests < 2 || frame.size > limit_ / fewest_frames_to_decode_ahead ||
      frame.served.share() < share_when_read_in_order || std::exchange(frame.has_led_on, true))
    return false;
  --credit_;
  return true;
}

void FrameCache::decode_ahead(const Slice& slice, const Fetch& fetch) {
  std::unique_lock lock{mutex_};
  const Key key{slice.aggregate, slice.offset};
  if (met_.contains(key) || frames_.contains(key)) return;
  const std::shared_ptr<Frame> frame = add_frame(key, slice.decoded_size());
  lock.unlock();
  decode(*frame, slice, frame->size, fetch);
}

void FrameCache::drop(const Slice& slice) {
  const std::lock_guard lock{mutex_};
  if (const auto known = frames_.find({slice.aggregate, slice.offset}); known != frames_.end())
    remove(known->second);
}

}  // namespace sf
