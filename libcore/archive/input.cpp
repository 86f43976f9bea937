#include "archive/input.hpp"

#include "base/buffer.hpp"

namespace sf {
namespace {

constexpr size_t file_block_size = 256 * KiB;

class FileInput final : public Input {
 public:
  explicit FileInput(const File& file) : file_{file} {
    block_.resize(file_block_size);
    // A larger pipe costs its writer and this reader fewer turns.
    ::fcntl(file.descriptor(), F_SETPIPE_SZ, MiB);
  }

 private:
  std::string_view fetch() override { return block_.view(0, file_.read_some(block_.data(), block_.size())); }

  const File& file_;
  Buffer block_;
};

}  // namespace

std::string_view Input::peek(size_t least) {
  held_ = next();
  if (held_.empty() || held_.size() >= least) return held_;
  std::string joined{held_};
  for (std::string_view block; joined.size() < least && !(block = fetch()).empty();) joined += block;
  gathered_ = std::move(joined);
  return held_ = gathered_;
}

std::unique_ptr<Input> read_blocks(const File& file) {
  return std::make_unique<FileInput>(file);
}

Region Region::part(uint64_t offset, uint64_t length) const {
  offset = std::min(offset, size_);
  Region part = *this;
  part.start_ += offset;
  part.size_ = std::min(length, size_ - offset);
  return part;
}

std::string Region::read_up_to(uint64_t offset, size_t length) const {
  const Region wanted = part(offset, length);
  std::string bytes(wanted.size_, '\0');
  if (file_->read_at(wanted.start_, bytes.data(), bytes.size()) != bytes.size())
    throw Error{"the file shrank while it was read"};
  return bytes;
}

std::string Region::read(uint64_t offset, uint64_t length) const {
  if (part(offset, length).size_ != length) throw Error{"the archive is damaged or cut short"};
  return read_up_to(offset, length);
}

bool Region::is_all_zeros() const {
  for (uint64_t offset = 0; offset < size_; offset += file_block_size) {
    if (!sf::is_all_zeros(read_up_to(offset, file_block_size))) return false;
  }
  return true;
}

}  // namespace sf
