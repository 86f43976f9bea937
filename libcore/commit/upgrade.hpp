#pragma once

#include "commit/writer.hpp"

namespace sf {

/// Takes a store from format 1 to the newest, which release 1.0 refuses. It rewrites no aggregate. Returns
/// whether there was anything to do.
bool upgrade_format(Writer& writer);

}  // namespace sf
