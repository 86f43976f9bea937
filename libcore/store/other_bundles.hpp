#pragma once

#include "store/store.hpp"

namespace sf {

/// The bundle whose default data location this store has, if that is another than the one in use.
std::optional<std::string> bundle_beside(const Store& store);

/// Those of the store's bundles that have a spool: its own, the one beside its location, and the one that a
/// mount of that location uses.
std::vector<std::string> bundles_with_spool(const Store& store);

}  // namespace sf
