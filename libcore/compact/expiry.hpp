#pragma once

#include "commit/writer.hpp"
#include "compact/compact.hpp"

namespace sf {

/// Forgets the versions that have ended by the horizon, and returns how many those were. It gives the
/// bundle's free pages back, and with `may_repack` also repacks a bundle that has lost many rows.
uint64_t expire_versions(Writer& writer, const CompactRequest& request, bool may_repack);

}  // namespace sf
