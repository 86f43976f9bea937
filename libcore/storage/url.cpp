#include "storage/url.hpp"

#include <cctype>

#include "base/text.hpp"

namespace sf {

UrlParts split_url(std::string_view url) {
  const size_t colon = url.find("://");
  std::string_view rest = url.substr(colon + 3);
  const std::string_view before_query = take_until(rest, '?');
  const std::string_view host = before_query.substr(0, before_query.find('/'));
  return {url.substr(0, colon), host, before_query.substr(host.size()), rest};
}

std::string url_encode(std::string_view text, bool keep_slashes) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string encoded;
  for (const unsigned char byte : text) {
    if ((byte < 128 && std::isalnum(byte) != 0) || byte == '-' || byte == '_' || byte == '.' || byte == '~' ||
        (byte == '/' && keep_slashes)) {
      encoded += static_cast<char>(byte);
    } else {
      encoded += {'%', digits[byte >> 4], digits[byte & 15]};
    }
  }
  return encoded;
}

std::string url_decode(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    unsigned char escaped = 0;
    const char* digits = &text[at] + 1;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, escaped, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(escaped) : text[at];
    if (is_escape) at += 2;
  }
  return plain;
}

}  // namespace sf
