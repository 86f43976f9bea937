#include "base/iso_time.hpp"

#include <cstring>
#include <ctime>

namespace sf {

std::optional<int64_t> parse_iso_time(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest != nullptr && *rest == '.') rest += 1 + std::strspn(rest + 1, "0123456789");
  if (rest != nullptr && *rest != '\0') rest = ::strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const int64_t zone = parts.tm_gmtoff;
  return ::timegm(&parts) - zone;
}

}  // namespace sf
