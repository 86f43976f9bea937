#pragma once

#include "io/file.hpp"

// Files that are being written have a random name, which also tells the machine that writes them.

namespace sf {

std::string unfinished_name();
bool is_unfinished_name(std::string_view name);
/// Whether the writer of such a file is dead. `is_unlocked` says that its lock is free. A lock may not reach
/// other machines, so their files count only once they are old.
bool is_abandoned(std::string_view name, const struct stat& status, bool is_unlocked);

}  // namespace sf
