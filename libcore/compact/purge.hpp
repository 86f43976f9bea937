#pragma once

#include "edit/edit.hpp"

namespace sf {

/// Takes paths out of every version, and erases their names and bytes. A run that is cut short is finished by
/// the next, or by a compaction. What it cannot reach goes to `observer`.
void purge_paths(Store& store, const RemoveRequest& request, unsigned threads, Observer& observer);

}  // namespace sf
