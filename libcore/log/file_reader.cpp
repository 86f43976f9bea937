#include "log/file_reader.hpp"

#include <algorithm>

namespace sf {

std::shared_ptr<LogFileReader> LogFileReader::open(Storage& storage, std::string name, uint64_t wanted) {
  const uint64_t usual = storage.is_remote() ? 64 * KiB : KiB;
  std::optional<std::string> start =
      storage.read_start(name, storage.is_remote() && wanted <= 4 * usual ? std::max(wanted, usual) : usual);
  if (!start) return nullptr;
  auto reader = std::make_shared<LogFileReader>(storage, std::move(name));
  // A copy, which has no spare room: hundreds of these are held at once.
  reader->window_ = *start;
  return reader;
}

void LogFileReader::read(uint64_t offset, char* into, size_t length) {
  const auto take_from_window = [&] {
    if (offset < window_offset_ || offset - window_offset_ >= window_.size()) return;
    const size_t taken = window_.copy(into, length, offset - window_offset_);
    offset += taken;
    into += taken;
    length -= taken;
  };
  take_from_window();
  const uint64_t ahead = std::min(expected_end_ - std::min(expected_end_, offset), 4 * MiB);
  if (length > 0 && ahead > length) {
    std::string fetched(ahead, '\0');
    fetched.resize(storage_.read(name_, offset, fetched.data(), fetched.size()));
    window_ = std::move(fetched);
    window_offset_ = offset;
    take_from_window();
  }
  if (length > 0) storage_.read_exactly(name_, offset, into, length);
}

void LogBody::read(const std::function<void(const Record&)>& visit, const Bytes& copy) const {
  BodyReader reader{entry, [&](uint64_t offset, char* into, size_t length) {
                      file->read(offset, into, length);
                      if (copy) copy({into, length});
                    }};
  for (;;) {
    const Record* record = nullptr;
    try {
      record = reader.next();
    } catch (const MissingError&) {
      throw;
    } catch (const DamageError& error) {
      throw DamageError{file->describe(), ": the log is damaged: ", error.what()};
    }
    if (record == nullptr) return;
    visit(*record);
  }
}

void LogBody::verify(const Bytes& copy) const {
  DigestBuilder digest;
  Buffer bytes;
  for (uint64_t done = 0; done < entry.length; done += bytes.size()) {
    bytes.resize(std::min(entry.length - done, 4 * MiB));
    file->read(entry.offset + done, bytes.data(), bytes.size());
    digest.add(bytes.view());
    if (copy) copy(bytes.view());
  }
  if (digest.result() != entry.digest)
    throw DamageError{file->describe(), ": the log is damaged; sfcheck --repair mends it from the bundle"};
}

}  // namespace sf
