#include "storage/storage.hpp"

#include <algorithm>

#include "base/ordered_queue.hpp"
#include "storage/directory_storage.hpp"
#include "storage/s3_storage.hpp"

namespace sf {

void Storage::read_exactly(const std::string& name, uint64_t offset, char* into, size_t length) {
  if (read(name, offset, into, length) != length) throw DamageError{describe(name), " is cut short"};
}

std::vector<ObjectInfo> Storage::list(const std::string& folder) {
  std::vector<ObjectInfo> objects;
  scan(folder, [&](ObjectInfo object) { objects.push_back(std::move(object)); });
  return objects;
}

std::vector<std::string> Storage::names_after(const std::string& folder, const std::string& name,
                                              size_t /*enough*/) {
  std::vector<std::string> names;
  scan(folder, [&](ObjectInfo object) {
    if (object.name > name) names.push_back(std::move(object.name));
  });
  return names;
}

void Storage::remove_all(const std::vector<std::string>& names) {
  if (!is_remote()) return void(std::ranges::for_each(names, [&](const std::string& name) { remove(name); }));
  WorkerPool pool{16};
  OrderedQueue<std::string> queue{pool, 64, [&](std::string& name) { remove(name); }, [](std::string&) {}};
  for (const std::string& name : names) queue.submit(name, 1);
  queue.drain();
}

bool Storage::read_if_unchanged(const std::string& name, const std::string& storage_id, uint64_t offset,
                                char* into, size_t length) {
  if (read(name, offset, into, length) != length) return false;
  const std::optional<ObjectInfo> object = find(name);
  return object && object->storage_id == storage_id;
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

namespace {

// A secret key often has a slash, and then its start cannot be told from a port.
bool may_have_user_or_password(std::string_view after_scheme) {
  const std::string_view host = after_scheme.substr(0, after_scheme.find('/'));
  return host.contains('@') || (host.contains(':') && after_scheme.contains('@'));
}

}  // namespace

std::shared_ptr<Storage> open_storage(const std::string& location, const DirectoryOptions& directory) {
  if (!is_url(location)) return std::make_shared<DirectoryStorage>(location, directory);
  // The location is recorded in bundles and shown in messages, so the message must not repeat it either.
  const size_t host = location.find("://") + 3;
  const bool is_s3 = location.starts_with("s3://");
  if (may_have_user_or_password(std::string_view{location}.substr(host)) ||
      (!is_s3 && location.find_first_of("?#") != std::string::npos)) {
    throw UsageError{
        "a URL cannot hold a user name, a password or a query; S3 credentials come from the AWS variables or "
        "profiles, and an @ in a path after a port is written %40"};
  }
  const std::string url = location.substr(0, std::max(location.find_last_not_of('/') + 1, host));
  if (is_s3) return std::make_shared<S3Storage>(url);
  if (location.starts_with("http://") || location.starts_with("https://"))
    return std::make_shared<HttpStorage>(url);
  throw UsageError{"a data location is a directory, or starts with s3://, http:// or https://"};
}

}  // namespace sf
