#include "base/quoting.hpp"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include "base/error.hpp"

namespace sf {
namespace {

constexpr std::string_view escaped_bytes = "\a\b\t\n\v\f\r\"\\";
constexpr std::string_view escape_letters = "abtnvfr\"\\";

/// The length of the UTF-8 character that starts `text`, or 0 if there is none.
size_t decode_character(std::string_view text, unsigned& code_point) {
  rapidjson::MemoryStream stream{text.data(), text.size()};
  return rapidjson::UTF8<>::Decode(stream, &code_point) ? stream.Tell() : 0;
}

bool is_control(unsigned code_point) {
  return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
}

void append_escape(std::string& out, char byte) {
  out += '\\';
  if (const size_t known = escaped_bytes.find(byte); known != std::string_view::npos) {
    out += escape_letters[known];
    return;
  }
  for (const int shift : {6, 3, 0})
    out += static_cast<char>('0' + (static_cast<unsigned char>(byte) >> shift & 7));
}

std::string escape(std::string_view text, std::string_view also) {
  std::string out;
  while (!text.empty()) {
    unsigned code_point = 0;
    const size_t length = decode_character(text, code_point);
    if (length == 0 || is_control(code_point) || also.contains(text[0])) {
      append_escape(out, text[0]);
      text.remove_prefix(1);
    } else {
      out += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return out;
}

bool is_plain_ascii(std::string_view text) {
  bool plain = true;
  for (const unsigned char byte : text) plain &= static_cast<unsigned char>(byte - 0x20) < 0x5f;
  return plain;
}

}  // namespace

bool is_utf8(std::string_view text) {
  if (is_plain_ascii(text)) return true;
  unsigned code_point = 0;
  for (size_t length = 0; !text.empty(); text.remove_prefix(length)) {
    length = decode_character(text, code_point);
    if (length == 0) return false;
  }
  return true;
}

bool needs_quoting(std::string_view name) {
  if (name.starts_with('"')) return true;
  if (is_plain_ascii(name)) return false;
  if (name.starts_with(byte_order_mark)) return true;
  while (!name.empty()) {
    unsigned code_point = 0;
    const size_t length = decode_character(name, code_point);
    if (length != 0 && is_control(code_point)) return true;
    name.remove_prefix(length == 0 ? 1 : length);
  }
  return false;
}

std::string c_quote(std::string_view name) {
  return concat('"', escape(name, "\"\\"), '"');
}

std::string printable(std::string_view text) {
  return escape(text, "");
}

std::string c_unquote(std::string_view quoted) {
  std::string name;
  for (size_t at = 1; at < quoted.size(); ++at) {
    if (quoted[at] == '"') {
      if (at + 1 == quoted.size()) return name;
      break;
    }
    if (quoted[at] != '\\') {
      name += quoted[at];
    } else if (++at == quoted.size()) {
      break;
    } else if (const size_t known = escape_letters.find(quoted[at]); known != std::string_view::npos) {
      name += escaped_bytes[known];
    } else {
      const std::string_view digits = quoted.substr(at, 3);
      unsigned char byte = 0;
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), byte, 8);
      if (error != std::errc{} || end != digits.end()) break;
      name += static_cast<char>(byte);
      at += 2;
    }
  }
  throw PathError{"starts with a quote but is not a C-quoted name; use -0 for exact names"};
}

}  // namespace sf
