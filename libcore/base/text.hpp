#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <string>
#include <string_view>

#include "base/ids.hpp"

namespace sf {

inline void append(std::string& out, std::string_view text) {
  out += text;
}
inline void append(std::string& out, char letter) {
  out += letter;
}

template <std::integral Number>
void append(std::string& out, Number number) {
  std::array<char, 24> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr - digits.data());
}

template <class Kind>
void append(std::string& out, Id<Kind> id) {
  append(out, id.value);
}

/// Joins strings, integers and ids.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

/// Reads all of `text` as a number, or returns false.
template <class Number>
bool parse_number(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size();
}

/// Removes the text up to and including the first `separator` from `rest`, and returns it without that.
inline std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

/// Without the white space at both ends.
std::string_view trimmed(std::string_view text);
std::string to_hex(std::string_view bytes);
inline bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}
std::string zero_padded(uint64_t number, size_t width);
std::string with_decimals(double number, int decimals);
/// "1.5 MiB"
std::string human_size(uint64_t bytes);
/// "1 file", "2 files"
std::string counted(uint64_t count, std::string_view noun);

}  // namespace sf
