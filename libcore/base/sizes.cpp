#include "base/sizes.hpp"

#include <cmath>

#include "base/error.hpp"

namespace sf {

std::optional<double> take_number(std::string_view& text) {
  const size_t length = std::min(text.find_first_not_of("0123456789."), text.size());
  double number = 0;
  if (!parse_number(text.substr(0, length), number)) return std::nullopt;
  text.remove_prefix(length);
  return number;
}

void refuse_value(std::string_view text, std::string_view expected) {
  throw UsageError{"\"", text, "\" is not ", expected};
}

uint64_t parse_size(std::string_view text, uint64_t lowest, uint64_t highest) {
  std::string_view unit = text;
  const std::optional<double> number = take_number(unit);
  const size_t power =
      unit.empty() ? 0 : std::string_view{"KMGTP"}.find(static_cast<char>(std::toupper(unit[0]))) + 1;
  if (power > 0) unit.remove_prefix(1);
  const bool is_known = unit.empty() || unit == "B" || (unit == "iB" && power > 0);
  if (!number || !is_known) refuse_value(text, "a size such as 4096, 64K or 1.5G");
  const double size = std::ldexp(*number, static_cast<int>(10 * power));
  if (size < static_cast<double>(lowest) || size > static_cast<double>(highest)) {
    refuse_value(text, concat("a size from ", human_size(lowest), " to ", human_size(highest)));
  }
  return static_cast<uint64_t>(size);
}

}  // namespace sf
