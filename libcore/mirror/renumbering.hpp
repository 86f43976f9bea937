#pragma once

#include "mirror/target.hpp"
#include "tree/version.hpp"

namespace sf {

/// Makes the ledger's numbers those of the version's history. They are another's if the store has gone back
/// to a copy, and may be if release 1.0 wrote them. An entry that cannot be matched by its content loses its
/// node, so that the next run replaces or removes it.
void renumber_ledger(MirrorTarget& target, const Version& version);

}  // namespace sf
