#include "archive/input.hpp"

#include <archive.h>
#include <zlib.h>

#include "base/buffer.hpp"

namespace sf {
namespace {

constexpr size_t block_size = 256 * KiB;

class FileInput final : public Input {
 public:
  explicit FileInput(const File& file) : file_{file} {
    block_.resize(block_size);
    // A larger pipe costs its writer and this reader fewer turns.
    ::fcntl(file.descriptor(), F_SETPIPE_SZ, MiB);
  }

 private:
  std::string_view fetch() override {
    // Enough to tell the format by, however the writer splits its output.
    constexpr size_t least = 512;
    size_t filled = 0;
    for (size_t more = 1; more > 0 && filled < least; filled += more)
      more = file_.read_some(block_.data() + filled, block_.size() - filled);
    return block_.view(0, filled);
  }

  const File& file_;
  Buffer block_;
};

/// libarchive does not check gzip's CRC.
class GzipInput final : public Input {
 public:
  explicit GzipInput(std::unique_ptr<Input> source) : source_{std::move(source)} {
    block_.resize(block_size);
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc{};
  }
  GzipInput(const GzipInput&) = delete;
  ~GzipInput() override { inflateEnd(&stream_); }

 private:
  std::string_view fetch() override {
    stream_.next_out = reinterpret_cast<Bytef*>(block_.data());
    stream_.avail_out = block_size;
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
    return block_.view(0, block_size - stream_.avail_out);
  }

  std::unique_ptr<Input> source_;
  z_stream stream_{};
  std::string_view rest_;
  bool in_member_ = false;
  Buffer block_;
};

/// A reader of its own, so that the stream can be read to its checksum after the archive in it has ended.
class FilteredInput final : public Input {
 public:
  explicit FilteredInput(std::unique_ptr<Input> source) : source_{std::move(source)} {
    for (const auto support : {archive_read_support_filter_zstd, archive_read_support_filter_xz,
                               archive_read_support_filter_bzip2, archive_read_support_filter_lz4,
                               archive_read_support_format_raw, archive_read_support_format_empty}) {
      support(handle_.get());
    }
    handle_.open(*source_);
    archive_entry* entry = nullptr;
    const int result = archive_read_next_header(handle_.get(), &entry);
    ended_ = result == ARCHIVE_EOF;
    if (result != ARCHIVE_OK && !ended_) handle_.fail();
  }

  bool has_filter() const { return archive_filter_count(handle_.get()) > 1; }

 private:
  std::string_view fetch() override {
    const void* data = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    while (!ended_ && size == 0) {
      const int result = archive_read_data_block(handle_.get(), &data, &size, &offset);
      ended_ = result == ARCHIVE_EOF;
      if (result != ARCHIVE_OK && !ended_) handle_.fail();
    }
    if (!ended_) return {static_cast<const char*>(data), size};
    // The bzip2 filter stops without a word at anything that is not another stream of its own.
    handle_.expect_only_zeros("there is damaged or other data after a compressed stream");
    return {};
  }

  std::unique_ptr<Input> source_;
  ArchiveHandle handle_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Input> read_blocks(const File& file) {
  return std::make_unique<FileInput>(file);
}

std::unique_ptr<Input> decompressed(std::unique_ptr<Input> input, bool& was_compressed) {
  was_compressed = input->peek().starts_with("\x1f\x8b\x08");
  if (was_compressed) return std::make_unique<GzipInput>(std::move(input));
  auto filtered = std::make_unique<FilteredInput>(std::move(input));
  was_compressed = filtered->has_filter();
  return filtered;
}

ArchiveHandle::ArchiveHandle() : archive_{archive_read_new()} {
  if (archive_ == nullptr) throw std::bad_alloc{};
}

ArchiveHandle::~ArchiveHandle() {
  archive_read_free(archive_);
}

void ArchiveHandle::open(Input& input) {
  input_ = &input;
  const auto read = [](archive*, void* context, const void** data) -> la_ssize_t {
    auto& self = *static_cast<ArchiveHandle*>(context);
    try {
      self.last_block_ = self.input_->next();
    } catch (...) {
      self.input_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    self.taken_ += self.last_block_.size();
    *data = self.last_block_.data();
    return static_cast<la_ssize_t>(self.last_block_.size());
  };
  if (archive_read_open(archive_, this, nullptr, read, nullptr) != ARCHIVE_OK) fail();
}

void ArchiveHandle::fail() const {
  if (input_error_) std::rethrow_exception(input_error_);
  const char* message = archive_error_string(archive_);
  throw Error{message != nullptr ? message : "it is damaged or cut short"};
}

void ArchiveHandle::expect_only_zeros(std::string_view complaint) {
  const uint64_t unused = std::min<uint64_t>(taken_ - archive_filter_bytes(archive_, -1), last_block_.size());
  std::string_view rest = std::exchange(last_block_, {});
  rest.remove_prefix(rest.size() - unused);
  do {
    if (rest.find_first_not_of('\0') != std::string_view::npos) throw Error{complaint};
    rest = input_->next();
  } while (!rest.empty());
}

}  // namespace sf
