#pragma once

#include "read/reader.hpp"
#include "table/table_format.hpp"

namespace sf {

/// Writes a table, without its checksum, to an empty file. Throws if the spec's top is not in the version.
void build_table(const Reader& reader, const TableSpec& spec, const Digest& identity, const File& into);

}  // namespace sf
