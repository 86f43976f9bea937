#include "format/log_file.hpp"

namespace sf {
namespace {

constexpr size_t block_target = 256 * KiB;
constexpr size_t block_limit = 8 * MiB;

}  // namespace

std::string LogHeader::encode(const StoreId& store, CheckpointName span) {
  return concat("SFLOGF01", bytes_of(store), bytes_of(span.first.value), bytes_of(span.last.value));
}

void BodyWriter::add(const Record& record) {
  coder_.write(record, block_);
  if (block_.size() >= block_target) flush();
}

void BodyWriter::flush() {
  if (block_.size() > block_limit)
    throw Error{"a record is larger than the limit of ", human_size(block_limit)};
  const std::string frame = compress_block(block_);
  const std::string bytes = concat(bytes_of(static_cast<uint32_t>(frame.size())), frame);
  sink_(entry_.offset + entry_.length, bytes);
  digest_.add(bytes);
  entry_.length += bytes.size();
  block_.clear();
  coder_ = {};
}

LogIndexEntry BodyWriter::finish() {
  if (!block_.empty()) flush();
  entry_.digest = digest_.result();
  return entry_;
}

std::string_view BodyReader::take(size_t length) {
  if (const size_t held = window_.size() - window_used_; held < length) {
    const size_t more =
        std::min<uint64_t>(std::max<size_t>(length - held, 2 * MiB), entry_.length - fetched_);
    if (held + more < length) Decoder::malformed();
    window_.erase(0, std::exchange(window_used_, 0));
    window_.resize(held + more);
    source_(entry_.offset + fetched_, window_.data() + held, more);
    digest_.add(std::string_view{window_}.substr(held));
    fetched_ += more;
    if (fetched_ == entry_.length && digest_.result() != entry_.digest)
      throw DamageError{"its digest does not match"};
  }
  window_used_ += length;
  return std::string_view{window_}.substr(window_used_ - length, length);
}

void BodyReader::read_block() {
  const auto length = load<uint32_t>(take(sizeof(uint32_t)));
  if (length > 2 * block_limit) Decoder::malformed();
  block_ = decompress_block(take(length), block_limit);
  rest_ = Decoder{block_};
  coder_ = {};
}

const Record* BodyReader::next() {
  if (rest_.done()) {
    if (fetched_ == entry_.length && window_used_ == window_.size()) return nullptr;
    read_block();
  }
  coder_.read(rest_, record_);
  return &record_;
}

}  // namespace sf
