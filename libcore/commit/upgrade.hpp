#pragma once

#include "base/observer.hpp"
#include "commit/writer.hpp"

namespace sf {

/// Takes a store from format 1 to the newest, which release 1.0 refuses. It rewrites no aggregate.
void upgrade_format(Writer& writer, Observer& observer);

}  // namespace sf
