#pragma once

#include <string>
#include <string_view>

namespace sf {

/// The parts of SCHEME://HOST/PATH?QUERY, still encoded. The host has its port, and the path its first slash.
struct UrlParts {
  std::string_view scheme;
  std::string_view host;
  std::string_view path;
  std::string_view query;
};
UrlParts split_url(std::string_view url);

/// Percent-encodes as AWS signatures need it.
std::string url_encode(std::string_view text, bool keep_slashes);
/// Leaves a plus, and a percent sign that starts no escape, as they are.
std::string url_decode(std::string_view text);

}  // namespace sf
