#pragma once

#include "base/entry.hpp"
#include "base/sizes.hpp"

// Values as users type them and read them. The parsers throw UsageError.
namespace sf {

uint64_t parse_count(std::string_view text, uint64_t lowest, uint64_t highest);

/// "90" or "90s", "5m", "12h", "7d", "2w", in seconds.
double parse_duration(std::string_view text);
/// "0.25" or "25%"
double parse_share(std::string_view text);
/// A duration before now, or a local date as "2024-05-31" or "2024-05-31T12:00:00".
Timestamp parse_moment(std::string_view text);

std::string format_duration(int64_t seconds);
/// Appends local time as "2024-05-31 12:00:00", or as seconds where the calendar ends.
void append_time(std::string& out, int64_t seconds);
/// Appends "drwxr-xr-x" or the like.
void append_mode(std::string& out, uint32_t mode);

}  // namespace sf
