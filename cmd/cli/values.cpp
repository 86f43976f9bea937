#include "cli/values.hpp"

#include <cmath>
#include <ctime>
#include <optional>

#include "base/error.hpp"

namespace sf {
namespace {

constexpr std::array<std::pair<char, int64_t>, 5> time_units{
    {{'w', 604800}, {'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}}};

}  // namespace

uint64_t parse_count(std::string_view text, uint64_t lowest, uint64_t highest) {
  uint64_t count = 0;
  if (!parse_number(text, count) || count < lowest || count > highest)
    refuse_value(text, concat("a whole number from ", lowest, " to ", highest));
  return count;
}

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

double parse_share(std::string_view text) {
  std::string_view unit = text;
  const std::optional<double> number = take_number(unit);
  const double whole = unit == "%" ? 100 : 1;
  if (!number || *number > whole || (!unit.empty() && unit != "%"))
    refuse_value(text, "a share from 0 to 1, or a percentage such as 25%");
  return *number / whole;
}

Timestamp parse_moment(std::string_view text) {
  // A bare number could be seconds or a year.
  if (text.find('-') == std::string_view::npos &&
      text.find_first_not_of("0123456789") != std::string_view::npos)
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

void append_time(std::string& out, int64_t seconds) {
  thread_local std::pair<std::optional<int64_t>, std::string> last;
  if (last.first != seconds) {
    std::tm parts{};
    std::array<char, 48> text{};
    const time_t time = seconds;
    const size_t length = ::localtime_r(&time, &parts) != nullptr
                              ? std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S", &parts)
                              : 0;
    last.first = seconds;
    last.second.assign(text.data(), length);
    if (length == 0) last.second = concat('@', seconds, " seconds");
  }
  out += last.second;
}

void append_mode(std::string& out, uint32_t mode) {
  std::array<char, 10> text{S_ISREG(mode) ? '-' : type_letter(mode)};
  for (size_t bit = 0; bit < 9; ++bit) text[bit + 1] = (mode & 0400U >> bit) != 0 ? "rwx"[bit % 3] : '-';
  if ((mode & S_ISUID) != 0) text[3] = text[3] == 'x' ? 's' : 'S';
  if ((mode & S_ISGID) != 0) text[6] = text[6] == 'x' ? 's' : 'S';
  if ((mode & S_ISVTX) != 0) text[9] = text[9] == 'x' ? 't' : 'T';
  out.append(text.data(), text.size());
}

}  // namespace sf
