#include "base/text.hpp"

namespace sf {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string out;
  for (const unsigned char byte : bytes) {
    out += digits[byte >> 4];
    out += digits[byte & 15];
  }
  return out;
}

std::string zero_padded(uint64_t number, size_t width) {
  std::string digits = concat(number);
  if (digits.size() < width) digits.insert(0, width - digits.size(), '0');
  return digits;
}

std::string with_decimals(double number, int decimals) {
  std::array<char, 64> digits;
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals).ptr};
}

std::string human_size(uint64_t bytes) {
  if (bytes < KiB) return concat(bytes, " B");
  constexpr std::string_view prefixes = "KMGTPE";
  double scaled = static_cast<double>(bytes) / KiB;
  size_t prefix = 0;
  for (; scaled >= KiB; ++prefix) scaled /= KiB;
  return concat(with_decimals(scaled, 1), ' ', prefixes[prefix], "iB");
}

std::string counted(uint64_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

}  // namespace sf
