#include "store/address.hpp"

#include <unistd.h>

#include "base/entry_path.hpp"
#include "bundle/bundle.hpp"
#include "format/names.hpp"
#include "io/directory.hpp"
#include "io/metadata.hpp"
#include "io/unfinished.hpp"
#include "io/user_directory.hpp"

namespace sf {
namespace {

std::string bundle_directory(const StoreAddress& address) {
  const std::string own = user_directory(address.has_lasting_files ? UserFiles::state : UserFiles::cache);
  try {
    if (!own.empty()) {
      std::string directory = make_private_directory(make_private_directory(own) + "/bundles");
      if (::access(directory.c_str(), W_OK) != 0) throw IoError{"write", directory, errno};
      return directory;
    }
  } catch (const Error&) {
    // A job's home may be read-only, or somebody else's.
    if (address.has_lasting_files) throw;
  }
  if (address.has_lasting_files)
    throw Error{address.bundle,
                ": needs HOME or XDG_STATE_HOME to keep its state in; or make a bundle with sfstream pull"};
  return make_private_directory(
      concat(resolved_path(temporary_directory()), "/sftools-bundles-", ::geteuid()));
}

void remove_unused_bundles(const std::string& directory) {
  constexpr int64_t two_months = int64_t{60} * 86400;
  const File folder = open_directory(directory, O_RDONLY);
  read_directory(folder, [&](const char* name, unsigned char) {
    const auto status = status_at_if_exists(folder, name);
    if (status && std::max(status->st_atime, status->st_mtime) + two_months < Timestamp::now().seconds)
      ::unlinkat(folder.descriptor(), name, 0);
  });
}

std::string bundle_name(const StoreId& store, const std::string& location) {
  return concat(to_hex(bytes_of(store)), '-', to_hex(bytes_of(hash64(location))), ".sf");
}

}  // namespace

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
  const std::string directory = bundle_directory(address);
  address.data = storage.location();
  address.bundle = join_path(directory, bundle_name(address.found_store->id, address.data));
  if (status_if_exists(address.bundle) && !Bundle::is_bundle(address.bundle))
    ::unlink(address.bundle.c_str());
  const std::array<timespec, 2> used_now{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  if (::utimensat(AT_FDCWD, address.bundle.c_str(), used_now.data(), 0) != 0 && !address.has_lasting_files)
    remove_unused_bundles(directory);
  return address;
}

std::string lasting_bundle(const StoreId& store, const std::string& location) {
  const std::string own = user_directory(UserFiles::state);
  return own.empty() ? ""
                     : concat(own, "/bundles/",
                              bundle_name(store, is_url(location) ? location : resolved_path(location)));
}

void remove_cached_names(const StoreId& store, const std::string& kept) {
  const std::string cache = user_directory(UserFiles::cache);
  // A table's name does not tell its store, so all go.
  for (const auto& [folder, start] :
       {std::pair{cache + "/bundles", to_hex(bytes_of(store))}, {cache + "/tables", ""}}) {
    const File directory{cache.empty() ? -1 : ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                         folder};
    if (!directory) continue;
    read_directory(directory, [&, &own = start](const std::string& name, unsigned char) {
      if (name.starts_with(own) && !is_unfinished_name(name) &&
          !join_path(directory.name(), name).starts_with(kept))
        ::unlinkat(directory.descriptor(), name.c_str(), 0);
    });
  }
}

}  // namespace sf
