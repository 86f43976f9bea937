#pragma once

#include "pack/pack.hpp"

namespace sf {

/// An archive, compressed or not, as a source to pack. `path` is "-" for standard input.
/// Names keep their bytes unless `charset` says what to convert them from.
ArchiveSource archive_source(const std::string& path, const std::string& charset);

}  // namespace sf
