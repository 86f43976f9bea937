#pragma once

#include "base/entry.hpp"
#include "base/moments.hpp"
#include "base/sizes.hpp"

// Values as users type them and read them. The parsers throw UsageError.
namespace sf {

uint64_t parse_count(std::string_view text, uint64_t lowest, uint64_t highest);

/// "0.25" or "25%"
double parse_share(std::string_view text);

/// Appends local time as "2024-05-31 12:00:00", or as seconds where the calendar ends.
void append_time(std::string& out, int64_t seconds);
/// Appends "drwxr-xr-x" or the like.
void append_mode(std::string& out, uint32_t mode);

}  // namespace sf
