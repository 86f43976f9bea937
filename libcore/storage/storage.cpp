#include "storage/storage.hpp"

#include <algorithm>

#include "base/ordered_queue.hpp"
#include "storage/directory_storage.hpp"

namespace sf {

void Storage::read_exactly(const std::string& name, uint64_t offset, char* into, size_t length) {
  if (read(name, offset, into, length) != length) throw DamageError{describe(name), " is cut short"};
}

void Storage::remove_all(const std::vector<std::string>& names) {
  if (!is_remote()) return void(std::ranges::for_each(names, [&](const std::string& name) { remove(name); }));
  WorkerPool pool{16};
  OrderedQueue<std::string> queue{pool, 64, [&](std::string& name) { remove(name); }, [](std::string&) {}};
  for (const std::string& name : names) queue.submit(name, 1);
  queue.drain();
}

bool Storage::read_if_tagged(const std::string& name, const std::string& tag, uint64_t offset, char* into,
                             size_t length) {
  if (read(name, offset, into, length) != length) return false;
  const std::optional<ObjectInfo> object = find(name);
  return object && object->tag == tag;
}

std::optional<std::string> Storage::read_start(const std::string& name, size_t limit) {
  std::string bytes(limit, '\0');
  try {
    bytes.resize(read(name, 0, bytes.data(), limit));
  } catch (const MissingError&) {
    return std::nullopt;
  }
  return bytes;
}

bool is_url(std::string_view location) {
  const size_t colon = location.find("://");
  return colon != std::string_view::npos && colon < location.find('/');
}

std::shared_ptr<Storage> open_storage(const std::string& location, const CacheOptions& /*cache*/) {
  if (is_url(location)) throw UsageError{"a data location must be a directory"};
  return std::make_shared<DirectoryStorage>(location);
}

}  // namespace sf
