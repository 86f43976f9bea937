#pragma once

#include "format/json.hpp"
#include "format/slice.hpp"

// The JSON members that listings and streams share.
namespace sf {

/// "file", "directory", "symlink", "fifo", "socket", "char" or "block".
std::string_view type_name(uint32_t mode);
/// The file type bits for such a name or for `find`'s letter, or 0.
uint32_t type_of_name(std::string_view name);

void write_attributes(JsonWriter& json, const Entry& entry);

}  // namespace sf
