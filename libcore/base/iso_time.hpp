#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace sf {

/// Seconds since the epoch of "2025-05-31T12:00:00", which may go on with a fraction and a zone. Without a
/// zone it is UTC.
std::optional<int64_t> parse_iso_time(const std::string& text);

}  // namespace sf
