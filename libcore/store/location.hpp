#pragma once

#include "format/store_info.hpp"
#include "storage/storage.hpp"

// How a bundle remembers its data location.

namespace sf {

/// The location's store.json, if it has one.
std::optional<StoreInfo> read_store_info(Storage& storage);
/// The same as it is written, to be copied. Throws MissingError if there is none.
std::string store_info_text(Storage& storage);

void replace_store_info(Storage& storage, std::string_view json);

/// False also if that cannot be told.
bool holds_store(const std::string& directory, const StoreId& store);

/// What the bundle at `bundle` records of `location`. The default is not recorded. Another directory is
/// recorded as "HOME/./WAY", where WAY leads to it from the bundle's directory HOME.
std::string location_to_record(const std::string& bundle, const std::string& location);

struct RecordedLocation {
  std::string location;
  /// A copy of the data that the bundle may belong to instead, where the record cannot tell.
  std::string rival;
};

/// A bundle that was copied or moved together with its data finds it by WAY, and one that was copied alone,
/// from HOME.
RecordedLocation find_recorded_location(const std::string& bundle, const std::string& recorded,
                                        const StoreId& store);

}  // namespace sf
