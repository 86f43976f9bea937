#include "archive/decompression.hpp"

#include <archive.h>
#include <zlib.h>
#include <zstd.h>

#include "archive/archive_handle.hpp"
#include "base/buffer.hpp"
#include "base/coding.hpp"

namespace sf {
namespace {

constexpr size_t unpacked_block_size = 256 * KiB;

/// libarchive does not check gzip's CRC.
class GzipInput final : public Input {
 public:
  explicit GzipInput(std::unique_ptr<Input> source) : source_{std::move(source)} {
    block_.resize(unpacked_block_size);
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc{};
  }
  GzipInput(const GzipInput&) = delete;
  ~GzipInput() override { inflateEnd(&stream_); }

 private:
  std::string_view fetch() override {
    stream_.next_out = reinterpret_cast<Bytef*>(block_.data());
    stream_.avail_out = unpacked_block_size;
    while (stream_.avail_out > 0) {
      if (rest_.empty()) rest_ = source_->next();
      if (rest_.empty()) {
        if (in_member_) throw Error{"the gzip stream is cut short"};
        break;
      }
      // Members may follow each other, and tape drives pad the last with zeros.
      if (!in_member_) rest_.remove_prefix(std::min(rest_.find_first_not_of('\0'), rest_.size()));
      if (rest_.empty()) continue;
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(rest_.data()));
      stream_.avail_in = static_cast<uInt>(rest_.size());
      const int result = inflate(&stream_, Z_NO_FLUSH);
      if (result != Z_OK && result != Z_STREAM_END)
        throw Error{"the gzip stream is damaged: ", stream_.msg != nullptr ? stream_.msg : zError(result)};
      rest_.remove_prefix(rest_.size() - stream_.avail_in);
      in_member_ = result == Z_OK;
      if (!in_member_) inflateReset(&stream_);
    }
    return block_.view(0, unpacked_block_size - stream_.avail_out);
  }

  std::unique_ptr<Input> source_;
  z_stream stream_{};
  std::string_view rest_;
  bool in_member_ = false;
  Buffer block_;
};

/// libarchive refuses the large windows of `zstd --long`.
class ZstdInput final : public Input {
 public:
  explicit ZstdInput(std::unique_ptr<Input> source) : source_{std::move(source)} {
    if (!context_) throw std::bad_alloc{};
    block_.resize(unpacked_block_size);
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

  static bool recognises(std::string_view head) {
    const auto magic = load<uint32_t>(head);
    return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
  }

 private:
  std::string_view fetch() override {
    ZSTD_outBuffer out{block_.data(), block_.size(), 0};
    while (out.pos == 0) {
      if (rest_.empty()) rest_ = source_->next();
      const bool source_ended = rest_.empty();
      if (!in_frame_) {
        if (source_ended) break;
        // Tape drives pad the last frame with zeros.
        rest_.remove_prefix(std::min(rest_.find_first_not_of('\0'), rest_.size()));
        if (rest_.empty()) continue;
      }
      ZSTD_inBuffer in{rest_.data(), rest_.size(), 0};
      const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
      if (ZSTD_isError(result)) throw Error{"the zstd stream cannot be read: ", ZSTD_getErrorName(result)};
      rest_.remove_prefix(in.pos);
      in_frame_ = result != 0;
      if (source_ended && in_frame_ && out.pos == 0) throw Error{"the zstd stream is cut short"};
    }
    return block_.view(0, out.pos);
  }

  std::unique_ptr<Input> source_;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string_view rest_;
  bool in_frame_ = false;
  Buffer block_;
};

struct Filter {
  std::string_view name;
  std::string_view magic;
  int (*support)(archive*);
};

constexpr std::array filters_with_magic{
    Filter{"xz", "\3757zXZ", archive_read_support_filter_xz},
    Filter{"bzip2", "BZh", archive_read_support_filter_bzip2},
    Filter{"lz4", "\x04\x22\x4d\x18", archive_read_support_filter_lz4},
    Filter{"lz4", "\x02\x21\x4c\x18", archive_read_support_filter_lz4},
    Filter{"lzip", "LZIP", archive_read_support_filter_lzip},
    Filter{"lzop", "\x89LZO", archive_read_support_filter_lzop},
    Filter{"compress", "\x1f\x9d", archive_read_support_filter_compress},
    Filter{"rpm", "\xed\xab\xee\xdb", archive_read_support_filter_rpm},
};

/// A reader of its own, so that the stream can be read to its checksum after the archive in it has ended.
/// If no filter takes the source, it passes through.
class FilteredInput final : public Input {
 public:
  explicit FilteredInput(std::unique_ptr<Input> source) : source_{std::move(source)} {
    choose_filters(source_->peek(tell_tale_size));
    handle_.check(archive_read_support_format_raw(handle_.get()));
    handle_.check(archive_read_support_format_empty(handle_.get()));
    handle_.open(*source_);
    archive_entry* entry = nullptr;
    const int result = archive_read_next_header(handle_.get(), &entry);
    ended_ = result == ARCHIVE_EOF;
    handle_.check(ended_ ? ARCHIVE_OK : result);
  }

  bool has_filter() const { return archive_filter_count(handle_.get()) > 1; }

  static constexpr size_t tell_tale_size = 8;

 private:
  // Where libarchive was built without a library, it warns, and would run a program in its place.
  void choose_filters(std::string_view head) {
    for (const Filter& filter : filters_with_magic) {
      if (!head.starts_with(filter.magic)) continue;
      if (filter.support(handle_.get()) == ARCHIVE_OK) return;
      throw Error{"is compressed with ", filter.name, ", which this libarchive cannot undo: pipe it through ",
                  filter.name, " -d"};
    }
    // These have no magic number, so libarchive judges.
    handle_.check(archive_read_support_filter_uu(handle_.get()));
    if (archive_liblzma_version() != nullptr) handle_.check(archive_read_support_filter_lzma(handle_.get()));
  }

  std::string_view fetch() override {
    while (!ended_) {
      const void* data = nullptr;
      size_t size = 0;
      la_int64_t offset = 0;
      const int result = archive_read_data_block(handle_.get(), &data, &size, &offset);
      ended_ = result == ARCHIVE_EOF;
      handle_.check(ended_ ? ARCHIVE_OK : result);
      // Several filters stop without a word at anything that is not another stream of their own.
      if (ended_) handle_.expect_only_zeros("there is damaged or other data after a compressed stream");
      if (!ended_ && size > 0) return {static_cast<const char*>(data), size};
    }
    return {};
  }

  std::unique_ptr<Input> source_;
  ArchiveHandle handle_;
  bool ended_ = false;
};

}  // namespace

bool unwrap_layer(std::unique_ptr<Input>& input) {
  const std::string_view head = input->peek(FilteredInput::tell_tale_size);
  if (head.starts_with("\x1f\x8b\x08")) {
    input = std::make_unique<GzipInput>(std::move(input));
    return true;
  }
  if (ZstdInput::recognises(head)) {
    input = std::make_unique<ZstdInput>(std::move(input));
    return true;
  }
  auto filtered = std::make_unique<FilteredInput>(std::move(input));
  const bool has_filter = filtered->has_filter();
  input = std::move(filtered);
  return has_filter;
}

}  // namespace sf
