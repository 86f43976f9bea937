#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sf {

/// "4096", "64M", "1.5GiB". Every unit is a power of 1,024.
uint64_t parse_size(std::string_view text, uint64_t lowest = 0, uint64_t highest = INT64_MAX);

/// Removes a number that is not negative from the front of `text`.
std::optional<double> take_number(std::string_view& text);
/// Throws a UsageError that says what was expected.
[[noreturn]] void refuse_value(std::string_view text, std::string_view expected);

}  // namespace sf
