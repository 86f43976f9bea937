#pragma once

#include "read/reader.hpp"
#include "table/file_table.hpp"

namespace sf {

/// The table that the user's cache directory has for this version and spec, if its places are current.
std::unique_ptr<FileTable> find_table(const Reader& reader, const TableSpec& spec);

/// The same, and builds it if need be. A large one goes to the cache if that can be written, and any other
/// stays in memory.
std::unique_ptr<FileTable> provide_table(const Reader& reader, const TableSpec& spec);

}  // namespace sf
