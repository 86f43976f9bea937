#pragma once

#include "mirror/target.hpp"
#include "store/snapshot.hpp"

namespace sf {

/// Makes the ledger's numbers those of the snapshot's history. They are another's if the store has gone back
/// to a copy, and may be if release 1.0 wrote them. An entry that cannot be matched by its content loses its
/// node, so that the next run replaces or removes it.
void renumber_ledger(MirrorTarget& target, const Snapshot& snapshot);

}  // namespace sf
