#pragma once

#include "base/entry.hpp"

namespace sf {

// Times as users type them. The parsers throw UsageError.

/// "90" or "90s", "5m", "12h", "7d", "2w", in seconds.
double parse_duration(std::string_view text);
/// A duration before now, or a local date as "2024-05-31" or "2024-05-31T12:00:00".
Timestamp parse_moment(std::string_view text);
std::string format_duration(int64_t seconds);

}  // namespace sf
