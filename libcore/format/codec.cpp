#include "format/codec.hpp"

#define ZDICT_STATIC_LINKING_ONLY
#define ZSTD_STATIC_LINKING_ONLY
#define ZSTD_DISABLE_DEPRECATE_WARNINGS
#include <zdict.h>
#include <zstd.h>

#include <bit>
#include <cerrno>
#include <optional>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace sf {
namespace {

template <class Object, size_t (*Free)(Object*)>
using Owned = std::unique_ptr<Object, decltype([](Object* object) { Free(object); })>;

template <class Object>
Object* allocated(Object* object) {
  if (object == nullptr) throw std::bad_alloc{};
  return object;
}

ZSTD_CCtx* compression_context() {
  thread_local const Owned<ZSTD_CCtx, ZSTD_freeCCtx> context{allocated(ZSTD_createCCtx())};
  return context.get();
}

ZSTD_DCtx* decompression_context() {
  thread_local const Owned<ZSTD_DCtx, ZSTD_freeDCtx> context{allocated(ZSTD_createDCtx())};
  return context.get();
}

size_t checked(size_t result) {
  if (ZSTD_isError(result) != 0) throw Error{"cannot compress: ", ZSTD_getErrorName(result)};
  return result;
}

/// Decodes the next header or block of a frame, with no buffer between. Returns how many bytes that gave, or
/// nothing if the frame is over or damaged.
std::optional<size_t> decode_step(ZSTD_DCtx* context, std::string_view& rest, char* into, size_t room) {
  const size_t needed = ZSTD_nextSrcSizeToDecompress(context);
  if (needed == 0 || needed > rest.size()) return std::nullopt;
  const size_t produced = ZSTD_decompressContinue(context, into, room, rest.data(), needed);
  if (ZSTD_isError(produced) != 0) return std::nullopt;
  rest.remove_prefix(needed);
  return produced;
}

/// A copy of a dictionary, with room behind it. zstd decodes there a seventh faster than elsewhere, since
/// every match then lies in one stretch of memory.
class DictionaryWindow {
 public:
  bool pays_for(const Dictionary& dictionary, size_t length) const {
    // Later bytes seldom refer to the dictionary, and all must be copied out.
    constexpr size_t longest = 256 * KiB;
    constexpr size_t bytes_copied_for_one_decoded = 16;
    return length <= longest &&
           (held_ == dictionary.id() || length * bytes_copied_for_one_decoded >= dictionary.bytes().size());
  }

  /// `context` must have begun a frame with `dictionary`. The result lasts until the next call.
  std::optional<std::string_view> decode(ZSTD_DCtx* context, const Dictionary& dictionary,
                                         std::string_view frame, size_t length) {
    // zstd is slower where it cannot write past the end of a match.
    constexpr size_t slack = 64;
    const size_t start = dictionary.bytes().size();
    bytes_.resize(start + length + slack);
    if (std::exchange(held_, dictionary.id()) != dictionary.id())
      dictionary.bytes().copy(bytes_.data(), start);
    // The copy becomes the history right before the output, so matches use it and not the original.
    ZSTD_insertBlock(context, bytes_.data(), start);
    size_t end = start;
    while (const auto produced = decode_step(context, frame, bytes_.data() + end, bytes_.size() - end))
      end += *produced;
    if (end != start + length || !frame.empty() || ZSTD_nextSrcSizeToDecompress(context) != 0)
      return std::nullopt;
    return bytes_.view(start, length);
  }

 private:
  Buffer bytes_;
  DictionaryId held_;
};

}  // namespace

struct Dictionary::Tables {
  ~Tables() {
    ZSTD_freeCDict(compression);
    ZSTD_freeDDict(decompression);
  }

  std::once_flag compression_made;
  std::once_flag decompression_made;
  ZSTD_CDict* compression = nullptr;
  ZSTD_DDict* decompression = nullptr;
};

// 48 bits, so that the id survives as a JSON number.
Dictionary::Dictionary(std::string bytes)
    : bytes_{std::move(bytes)}, id_{hash64(bytes_) >> 16 | 1}, tables_{std::make_unique<Tables>()} {}

Dictionary::~Dictionary() = default;

std::shared_ptr<const Dictionary> Dictionary::train(std::string_view samples,
                                                    const std::vector<size_t>& sizes, size_t capacity) {
  ZDICT_fastCover_params_t parameters{};
  parameters.k = 500;
  parameters.d = 8;
  parameters.f = 18;
  parameters.accel = 2;
  parameters.zParams.compressionLevel = default_level;
  std::string bytes(capacity, '\0');
  const size_t size =
      ZDICT_trainFromBuffer_fastCover(bytes.data(), bytes.size(), samples.data(), sizes.data(),
                                      static_cast<unsigned>(sizes.size()), parameters);
  if (ZDICT_isError(size) != 0) return nullptr;
  bytes.resize(size);
  return std::make_shared<Dictionary>(std::move(bytes));
}

Codec compress_chunk(std::string_view data, int level, const Dictionary* dictionary, Buffer& out) {
  const size_t start = out.size();
  if (level > 0) {
    const size_t room = ZSTD_compressBound(data.size());
    char* frame = out.extend(room);
    size_t size = 0;
    if (dictionary == nullptr) {
      size = ZSTD_compressCCtx(compression_context(), frame, room, data.data(), data.size(), level);
    } else {
      Dictionary::Tables& tables = *dictionary->tables_;
      std::call_once(tables.compression_made, [&] {
        ZSTD_compressionParameters parameters = ZSTD_getCParams(level, 0, dictionary->bytes_.size());
        // The fastest level's own table is too small to hold a dictionary. This one saves 2%, in about the
        // same time.
        parameters.hashLog = std::max(parameters.hashLog, 14U);
        tables.compression =
            allocated(ZSTD_createCDict_advanced(dictionary->bytes_.data(), dictionary->bytes_.size(),
                                                ZSTD_dlm_byRef, ZSTD_dct_auto, parameters, ZSTD_defaultCMem));
      });
      // The slice names the dictionary and holds the checksum, so the frame needs neither.
      const ZSTD_frameParameters bare{.contentSizeFlag = 1, .checksumFlag = 0, .noDictIDFlag = 1};
      size = ZSTD_compress_usingCDict_advanced(compression_context(), frame, room, data.data(), data.size(),
                                               tables.compression, bare);
    }
    // Decoding is many times slower than copying, so it must save more than a photo's header.
    const bool pays = checked(size) < data.size() - data.size() / 50;
    out.resize(pays ? start + size : start);
    if (pays) return Codec::zstd;
  }
  out.append(data);
  return Codec::raw;
}

std::optional<std::string_view> decompress_anywhere(Codec codec, std::string_view stored,
                                                    const Dictionary* dictionary, char* room, size_t length) {
  if (codec == Codec::raw) return stored.size() == length ? std::optional{stored} : std::nullopt;
  ZSTD_DCtx* context = decompression_context();
  const ZSTD_DDict* digested = nullptr;
  if (dictionary != nullptr) {
    Dictionary::Tables& tables = *dictionary->tables_;
    std::call_once(tables.decompression_made, [&] {
      errno = 0;
      tables.decompression =
          ZSTD_createDDict_byReference(dictionary->bytes_.data(), dictionary->bytes_.size());
      // Otherwise a null means a malformed dictionary, whose chunks then count as damaged.
      if (tables.decompression == nullptr && errno == ENOMEM) throw std::bad_alloc{};
    });
    digested = tables.decompression;
    // zstd takes a dictionary for cold if the frame before used another, and then prefetches, which is slower
    // for ones this small. Beginning the frame twice hides the change.
    ZSTD_decompressBegin_usingDDict(context, digested);
    if (thread_local DictionaryWindow window; window.pays_for(*dictionary, length)) {
      ZSTD_decompressBegin_usingDDict(context, digested);
      // zstd documents insertBlock for bare blocks only, so the plain call has the last word on damage.
      if (const auto plain = window.decode(context, *dictionary, stored, length)) return plain;
    }
  }
  if (ZSTD_decompress_usingDDict(context, room, length, stored.data(), stored.size(), digested) != length)
    return std::nullopt;
  return std::string_view{room, length};
}

bool decompress_chunk(Codec codec, std::string_view stored, const Dictionary* dictionary, char* into,
                      size_t length) {
  const std::optional<std::string_view> plain = decompress_anywhere(codec, stored, dictionary, into, length);
  if (plain && plain->data() != into) plain->copy(into, length);
  return plain.has_value();
}

bool looks_random(std::string_view data) {
  constexpr size_t pieces = 16;
  constexpr size_t piece_size = 128;
  constexpr size_t sampled = pieces * piece_size;
  if (data.size() < 4 * sampled) return false;
  std::array<uint32_t, 256> counts{};
  for (size_t piece = 0; piece < pieces; ++piece) {
    for (const unsigned char byte : data.substr((2 * piece + 1) * data.size() / (2 * pieces), piece_size))
      ++counts[byte];
  }
  uint64_t equal_pairs = 0;
  for (const uint64_t count : counts) equal_pairs += count * count;
  // Two random bytes are equal once in 256 times, and two of a text once in 20.
  return equal_pairs * 256 < sampled * sampled * 3 / 2;
}

void compress_solid(std::string_view data, int level, Buffer& out) {
  ZSTD_parameters parameters = ZSTD_getParams(level, data.size(), 0);
  parameters.cParams.windowLog =
      std::max<unsigned>(parameters.cParams.windowLog, std::bit_width(data.size() - 1));
  const size_t start = out.size();
  const size_t room = ZSTD_compressBound(data.size());
  char* frame = out.extend(room);
  out.resize(start + checked(ZSTD_compress_advanced(compression_context(), frame, room, data.data(),
                                                    data.size(), nullptr, 0, parameters)));
}

FrameDecoder::FrameDecoder(std::string_view frame, char* into, size_t length)
    : context_{allocated(ZSTD_createDCtx())}, rest_{frame}, into_{into}, length_{length} {
  ZSTD_decompressBegin(static_cast<ZSTD_DCtx*>(context_));
}

FrameDecoder::~FrameDecoder() {
  ZSTD_freeDCtx(static_cast<ZSTD_DCtx*>(context_));
}

size_t FrameDecoder::decode_until(size_t wanted) {
  while (decoded_ < wanted && !rest_.empty()) {
    const auto produced =
        decode_step(static_cast<ZSTD_DCtx*>(context_), rest_, into_ + decoded_, length_ - decoded_);
    if (!produced) rest_ = {};
    decoded_ += produced.value_or(0);
  }
  return decoded_;
}

std::string compress_block(std::string_view data) {
  // It makes a log 6% smaller than the fastest level does, in nearly the same time.
  constexpr int level = 2;
  ZSTD_parameters parameters = ZSTD_getParams(level, data.size(), 0);
  parameters.fParams.checksumFlag = 1;
  std::string frame(ZSTD_compressBound(data.size()), '\0');
  frame.resize(checked(ZSTD_compress_advanced(compression_context(), frame.data(), frame.size(), data.data(),
                                              data.size(), nullptr, 0, parameters)));
  return frame;
}

std::string decompress_block(std::string_view frame, size_t limit) {
  const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  std::string data(size <= limit ? size : 0, '\0');
  if (size > limit || !decompress_chunk(Codec::zstd, frame, nullptr, data.data(), data.size())) {
    throw DamageError{"a compressed block is damaged"};
  }
  return data;
}

}  // namespace sf
