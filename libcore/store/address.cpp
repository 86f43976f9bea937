#include "store/address.hpp"

#include "base/entry_path.hpp"
#include "format/names.hpp"
#include "io/directory.hpp"
#include "io/metadata.hpp"
#include "store/user_bundles.hpp"

namespace sf {
StoreAddress anchored(StoreAddress address) {
  for (std::string* path : {&address.bundle, &address.data, &address.cache.directory}) {
    if (!path->empty() && !is_url(*path) && !path->starts_with('/'))
      *path = join_path(resolved_path("."), *path);
  }
  return address;
}

StoreInfo required_store_info(Storage& storage) {
  if (const std::optional<StoreInfo> info = read_store_info(storage)) return *info;
  throw MissingError{storage.location(), ": holds no store (", store_info_name,
                     " is missing); --data names the data location, and sfstream pull with --data records "
                     "one that has moved"};
}

std::shared_ptr<Storage> storage_for(const StoreAddress& address, const std::string& own_location) {
  if (address.storage) return address.storage;
  return open_storage(address.data.empty() ? own_location : address.data,
                      {address.disk, address.sharing.value_or(Sharing::nobody)});
}

void start_store(Storage& storage, const Patience& patience, const std::string& info_json) {
  storage.prepare();
  const auto lock = storage.lock(patience);
  const bool has_log = !storage.list(segments_folder).empty() || !storage.list(checkpoints_folder).empty();
  if (read_store_info(storage)) return;
  if (has_log) throw DamageError{storage.location(), ": has a log but no ", store_info_name};
  const std::unique_ptr<Upload> upload = storage.upload();
  upload->write(0, info_json);
  upload->publish(store_info_name);
}

bool is_location(const std::string& operand) {
  struct stat status{};
  return is_url(operand) || (::stat(operand.c_str(), &status) == 0 && S_ISDIR(status.st_mode));
}

StoreAddress with_bundle(StoreAddress address, bool may_start) {
  if (address.bundle.empty()) throw UsageError{"the bundle's name is empty"};
  if (address.message.size() > 64 * KiB) throw UsageError{"a message is at most 64 KiB"};
  if (!is_location(address.bundle)) return address;
  const bool is_remote = is_url(address.bundle);
  address.storage = storage_for(address, is_remote ? address.bundle : resolved_path(address.bundle));
  if (!address.data.empty())
    throw UsageError{"--data is for a bundle, and this operand is a data location itself"};
  Storage& storage = *address.storage;
  address.found_store = read_store_info(storage);
  // A directory is too easily given by mistake, in place of the first source.
  if (!address.found_store && may_start && is_remote) {
    start_store(storage, address.patience, encode_store_info(random_digest()));
    address.found_store = read_store_info(storage);
  }
  if (!address.found_store)
    throw IoError{"find a store in it", is_remote ? storage.location() : address.bundle, ENOENT};
  address.data = storage.location();
  address.bundle = provide_bundle_path(address, address.found_store->id);
  return address;
}

}  // namespace sf
