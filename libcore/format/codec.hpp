#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "base/ids.hpp"

namespace sf {

enum class Codec : uint8_t {
  raw,
  zstd,
  solid,  ///< all chunks of the container are one frame
};

inline constexpr int default_level = 1;
inline constexpr int highest_level = 19;

/// A zstd dictionary, named by a hash of its bytes. Safe to share between threads.
class Dictionary {
 public:
  explicit Dictionary(std::string bytes);
  ~Dictionary();

  /// Null if the samples, which lie end to end, are too few to learn from.
  static std::shared_ptr<const Dictionary> train(std::string_view samples, const std::vector<size_t>& sizes,
                                                 size_t capacity);

  DictionaryId id() const { return id_; }
  const std::string& bytes() const { return bytes_; }

 private:
  friend Codec compress_chunk(std::string_view, int, const Dictionary*, Buffer&);
  friend std::optional<std::string_view> decompress_anywhere(Codec, std::string_view, const Dictionary*,
                                                             char*, size_t);
  struct Tables;

  std::string bytes_;
  DictionaryId id_;
  std::unique_ptr<Tables> tables_;
};

/// Appends `data` to `out` as one frame, or as it is where that is no longer. Level 0 never compresses.
/// A dictionary serves one level: that of its first use.
Codec compress_chunk(std::string_view data, int level, const Dictionary* dictionary, Buffer& out);
/// Returns false unless `stored` decodes to exactly `length` bytes.
bool decompress_chunk(Codec codec, std::string_view stored, const Dictionary* dictionary, char* into,
                      size_t length);
/// The same without a last copy, so the bytes may be elsewhere than in `room`. They last until this thread
/// decodes again.
std::optional<std::string_view> decompress_anywhere(Codec codec, std::string_view stored,
                                                    const Dictionary* dictionary, char* room, size_t length);

/// Whether a sample of the bytes is so even that compression could gain only from long repeats, as in a
/// photo.
bool looks_random(std::string_view data);

/// Appends one frame in which any part can refer to any earlier one.
void compress_solid(std::string_view data, int level, Buffer& out);

/// Decodes a frame as far as it is needed. Both buffers must outlive it.
class FrameDecoder {
 public:
  FrameDecoder(std::string_view frame, char* into, size_t length);
  FrameDecoder(const FrameDecoder&) = delete;
  ~FrameDecoder();

  /// Returns how many bytes there are now, which is less than `wanted` only if the frame is damaged.
  size_t decode_until(size_t wanted);

 private:
  void* context_;
  std::string_view rest_;
  char* into_;
  size_t length_;
  size_t decoded_ = 0;
};

/// One frame that carries its own length and checksum.
std::string compress_block(std::string_view data);
/// Throws DamageError if the frame is damaged or holds more than `limit` bytes.
std::string decompress_block(std::string_view frame, size_t limit);

}  // namespace sf
