#pragma once

#include "cli/console.hpp"
#include "read/content_reader.hpp"
#include "read/selection.hpp"

namespace sf {

/// Writes the contents of files, end to end.
void write_contents(const Snapshot& snapshot, const Selection& selection, ByteRange range, WorkerPool& pool,
                    Console& console);

/// Answers the requests of --batch until they end.
void serve_batch(const Snapshot& snapshot, PathList& requests, ByteRange range, WorkerPool& pool,
                 Console& console);

}  // namespace sf
