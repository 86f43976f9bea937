#pragma once

#include "cli/console.hpp"
#include "read/read_ahead.hpp"
#include "read/selection.hpp"

namespace sf {

/// Writes the contents of files, end to end.
void write_contents(const Reader& reader, const Selection& selection, ByteRange range, WorkerPool& pool,
                    Console& console);

/// Answers the requests of --batch until they end.
void serve_batch(const Reader& reader, PathList& requests, ByteRange range, WorkerPool& pool,
                 Console& console);

}  // namespace sf
