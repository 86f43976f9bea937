#pragma once

#include "storage/block_store.hpp"
#include "store/location.hpp"

namespace sf {

struct StoreAddress {
  /// Or a data location, whose bundle is then kept among the user's files.
  std::string bundle;
  std::string data;  ///< empty for the recorded or the default location
  CacheOptions cache;
  /// For each wait for another writer.
  Patience patience;
  /// Stands in for `data` where the caller has its own back end.
  std::shared_ptr<Storage> storage;
  Disk* disk = &Disk::real();
  /// For a store or a bundle that is made.
  std::optional<Sharing> sharing;
  /// With a location for `bundle`: files beside the bundle, such as a spool, must not be lost with a cache.
  bool has_lasting_files = false;
  /// With a location for `bundle`: an earlier bundle will do if the log is damaged.
  bool accepts_damaged_log = false;
  /// Says in the history what the commits are for.
  std::string message;
  /// Set by with_bundle() if it has chosen the bundle, which is then only a copy of what this store's log
  /// says.
  std::optional<StoreInfo> found_store;
};

/// The same address, whatever the working directory becomes.
StoreAddress anchored(StoreAddress address);

/// The location's store.json. Throws MissingError if there is none.
StoreInfo required_store_info(Storage& storage);

/// Whether an operand is a URL or a directory, and so no bundle.
bool is_location(const std::string& operand);
/// The same address with the path of a bundle, which need not exist. With `may_start`, it starts a store in a
/// bucket that has none.
StoreAddress with_bundle(StoreAddress address, bool may_start = false);
/// The address's data location, or else `own_location`.
std::shared_ptr<Storage> storage_for(const StoreAddress& address, const std::string& own_location);
/// Does nothing if another writer starts one first.
void start_store(Storage& storage, const Patience& patience, const std::string& info_json);

}  // namespace sf
