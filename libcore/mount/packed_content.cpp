#include "mount/packed_content.hpp"

namespace sf {

std::string_view PackedContent::read(Handle handle, const Entry& file, uint64_t offset, size_t length,
                                     Buffer& buffer) {
  if (offset >= file.size) return {};
  length = std::min<uint64_t>(length, file.size - offset);
  if (const auto rescued = rescued_.find(handle.value); rescued && same_content(rescued->entry, file)) {
    buffer.resize(length);
    return buffer.view(0, rescued->content.read_at(offset, buffer.data(), length));
  }
  if (length == file.size || file.attributes.origin) return reader_.read_range(file, offset, length, buffer);
  // The kernel's requests do not end where chunks do, so neighbours would decode each chunk twice.
  constexpr uint64_t window_size = 512 * KiB;
  const uint64_t window = file.chunk ? file.size : window_size;
  buffer.resize(0);
  for (uint64_t at = offset; at < offset + length; at = offset + buffer.size()) {
    const uint64_t start = at - at % window;
    const std::string key = encode(file.chunk, file.extents, file.size, start);
    auto bytes = windows_.find(key);
    if (!bytes) {
      Buffer scratch;
      try {
        bytes = windows_.insert(
            key, std::string{reader_.read_range(file, start, std::min(window, file.size - start), scratch)},
            window);
      } catch (const DamageError&) {
        // The damage may lie outside what was asked for.
        return reader_.read_range(file, offset, length, buffer);
      }
    }
    buffer.append(std::string_view{*bytes}.substr(at - start, offset + length - at));
  }
  return buffer.view();
}

void PackedContent::copy(const Entry& file, uint64_t size, const File& into) const {
  Buffer buffer;
  reader_.split(file, 0, size, [&](uint64_t offset, uint64_t length, bool hole) {
    if (!hole) into.write_at(offset, reader_.read_range(file, offset, length, buffer));
  });
  into.truncate(size);
}

void PackedContent::rescue(Handle handle, const Entry& file, uint64_t& budget) {
  // The second term bounds the number of open copies.
  const uint64_t weight = file.size + rescue_budget / 256;
  if (!file.is_file() || file.attributes.origin || weight > budget) return;
  budget -= weight;
  try {
    Rescued rescued{file, File::temporary()};
    copy(file, file.size, rescued.content);
    rescued_.insert(handle.value, std::move(rescued), weight);
  } catch (const Error&) {
    // A read of the file will say what is wrong with it.
    return;
  }
}

std::optional<Entry> PackedContent::find_rescued(Handle handle) const {
  const auto rescued = rescued_.find(handle.value);
  return rescued ? std::optional{rescued->entry} : std::nullopt;
}

}  // namespace sf
