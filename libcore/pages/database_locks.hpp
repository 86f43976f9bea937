#pragma once

#include "io/lock.hpp"

namespace sf {

// The locks on a database file. The first three are SQLite's own, so that any SQLite keeps to them.
namespace database_locks {

/// Held by a writer that waits for readers to leave. New readers let it go first.
inline constexpr LockRange pending{0x40000000, 1};
/// Held by the one writer. It tells other SQLites that the journal is not a dead writer's.
inline constexpr LockRange reserved{pending.first + 1, 1};
/// Shared by readers, and exclusive while pages are overwritten.
inline constexpr LockRange pages{pending.first + 2, 510};

/// A writer of ours takes this with `pages`. It promises that the journal has every page that it will
/// overwrite, and that it overwrites none if it finds `pin` held.
inline constexpr LockRange promise{pages.first + pages.length, 1};
inline constexpr LockRange pages_with_promise{pages.first, pages.length + promise.length};
/// Held by a reader that has gone past a writer. It keeps the next one from changing the file in place.
inline constexpr LockRange pin{int64_t{1} << 60, 1};
/// Held by the one writer of ours, also while it plays a journal back, when `reserved` must look free.
inline constexpr SignedLock writer{pin.first + 2};

inline constexpr LockRange all{pending.first, 0};

}  // namespace database_locks

}  // namespace sf
