#pragma once

#include <functional>

#include "archive/input.hpp"

namespace sf {

// A launcher is a program or script with an archive appended: a self-extractor, or a Python zipapp.

/// Whether a file with this start is a script, or a Linux, Windows or macOS program.
bool is_program(std::string_view head);

/// Leaves off the Authenticode signature that follows the archive in a signed Windows program.
Region without_signature(const Region& file);

/// The first offset at which one of `first_bytes` lies and `matches` accepts what starts there.
/// It is shown at least 1 KiB, unless the region ends.
std::optional<uint64_t> find_start(const Region& region, std::string_view first_bytes,
                                   const std::function<bool(std::string_view)>& matches);

}  // namespace sf
