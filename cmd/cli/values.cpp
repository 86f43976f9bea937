#include "cli/values.hpp"

#include <cmath>
#include <ctime>
#include <optional>

#include "base/error.hpp"

namespace sf {
uint64_t parse_count(std::string_view text, uint64_t lowest, uint64_t highest) {
  uint64_t count = 0;
  if (!parse_number(text, count) || count < lowest || count > highest)
    refuse_value(text, concat("a whole number from ", lowest, " to ", highest));
  return count;
}

double parse_share(std::string_view text) {
  std::string_view unit = text;
  const std::optional<double> number = take_number(unit);
  const double whole = unit == "%" ? 100 : 1;
  if (!number || *number > whole || (!unit.empty() && unit != "%"))
    refuse_value(text, "a share from 0 to 1, or a percentage such as 25%");
  return *number / whole;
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
