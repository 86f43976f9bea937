#include "base/moments.hpp"

#include <array>
#include <ctime>

#include "base/sizes.hpp"

namespace sf {
namespace {

constexpr std::array<std::pair<char, int64_t>, 5> time_units{
    {{'w', 604800}, {'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}}};

}  // namespace

double parse_duration(std::string_view text) {
  std::string_view unit = text;
  const std::optional<double> number = take_number(unit);
  constexpr double longest = 1e11;
  for (const auto& [letter, seconds] : time_units) {
    const bool matches = unit.empty() ? letter == 's' : unit == std::string_view{&letter, 1};
    if (number && matches && *number * static_cast<double>(seconds) <= longest)
      return *number * static_cast<double>(seconds);
  }
  refuse_value(text, "a duration such as 30s, 5m, 12h, 7d or 2w");
}

Timestamp parse_moment(std::string_view text) {
  // A bare number could be seconds or a year.
  if (!text.contains('-') && text.find_first_not_of("0123456789") != std::string_view::npos)
    return Timestamp::now().minus(parse_duration(text));
  const std::string terminated{text};
  for (const char* format : {"%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S"}) {
    std::tm parts{.tm_isdst = -1};
    const char* rest = ::strptime(terminated.c_str(), format, &parts);
    if (rest == nullptr || *rest != '\0') continue;
    const int day = parts.tm_mday;
    if (const time_t time = std::mktime(&parts); parts.tm_mday == day) return {time, 0};
  }
  refuse_value(text, "a duration such as 2d, or a date such as 2024-05-31 or 2024-05-31T12:00:00");
}

std::string format_duration(int64_t seconds) {
  for (const auto& [letter, length] : time_units) {
    if (letter != 'w' && seconds >= length && seconds % length == 0) return concat(seconds / length, letter);
  }
  return "0";
}

}  // namespace sf
