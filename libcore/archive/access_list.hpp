#pragma once

#include "base/entry.hpp"

struct archive_entry;

namespace sf {

/// Adds a member's POSIX access lists as the extended attributes that Linux keeps them in, and puts the mask
/// in the group bits of `mode`, as Linux does. Throws PathError for a user or group that has no number here,
/// and for an NFSv4 list.
void add_access_lists(archive_entry* member, Xattrs& xattrs, uint32_t& mode);

}  // namespace sf
