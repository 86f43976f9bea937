#pragma once

#include <string>
#include <string_view>

namespace sf {

/// Whether `name` would not survive as a line of a list, or could steer a terminal.
bool needs_quoting(std::string_view name);
/// C-style quoting. Valid printable UTF-8 stays as it is.
std::string c_quote(std::string_view name);
/// Reverses c_quote. Throws PathError if `quoted` is malformed.
std::string c_unquote(std::string_view quoted);
/// `text` with control characters and invalid UTF-8 escaped, for a message.
std::string printable(std::string_view text);

bool is_utf8(std::string_view text);

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

}  // namespace sf
