#pragma once

#include "store/address.hpp"

namespace sf {

/// Where the bundle for `address.data` belongs among the user's files. This makes the directory, marks the
/// bundle as used, and removes those long unused.
std::string provide_bundle_path(const StoreAddress& address, const StoreId& store);
/// The path that with_bundle() gives with `has_lasting_files`, or none. This makes nothing.
std::string lasting_bundle(const StoreId& store, const std::string& location);
/// Removes what the user's cache has of a store's names, except for the bundle at `kept`.
void remove_cached_names(const StoreId& store, const std::string& kept);

}  // namespace sf
