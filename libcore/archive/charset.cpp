#include "archive/charset.hpp"

#include <algorithm>

#include "base/quoting.hpp"
#include "base/text.hpp"

namespace sf {
namespace {

bool may_absorb_backslash(std::string_view name) {
  if (is_utf8(name)) return false;
  // These are the sets in which common characters end with the byte of a backslash.
  thread_local const Charset shift_jis{"CP932"};
  thread_local const Charset big5{"BIG5"};
  return shift_jis.absorbs_backslash(name) || big5.absorbs_backslash(name);
}

/// A Latin word that ends in its only accented letter, such as "Menü".
bool looks_european(std::string_view name) {
  const auto is_ascii = [](unsigned char byte) { return byte < 128; };
  return name.size() > 1 && std::ranges::all_of(name.substr(0, name.size() - 1), is_ascii) &&
         std::isalpha(name[name.size() - 2]) != 0;
}

}  // namespace

Charset::Charset(std::string name)
    : name_{std::move(name)}, converter_{::iconv_open("UTF-8", name_.c_str())} {}

Charset::~Charset() {
  if (is_known()) ::iconv_close(converter_);
}

bool Charset::is_known() const {
  return reinterpret_cast<intptr_t>(converter_) != -1;
}

std::optional<std::string> Charset::to_utf8(std::string_view text) const {
  if (!is_known()) return std::nullopt;
  constexpr size_t most_growth = 12;
  std::string converted(text.size() * most_growth, '\0');
  char* in = const_cast<char*>(text.data());
  char* out = converted.data();
  size_t in_left = text.size();
  size_t out_left = converted.size();
  const bool is_whole = text.empty() || ::iconv(converter_, &in, &in_left, &out, &out_left) != SIZE_MAX;
  // This writes a letter that was held back for an accent, and resets the state.
  ::iconv(converter_, nullptr, nullptr, &out, &out_left);
  if (!is_whole) return std::nullopt;
  return converted.substr(0, converted.size() - out_left);
}

bool Charset::absorbs_backslash(std::string_view text) const {
  return !to_utf8(text) && to_utf8(concat(text, '\\'));
}

// Each backslash is judged by the name before it alone, so that all members of a directory agree.
bool replace_backslashes(std::string& path, const Charset* charset) {
  bool has_guessed = false;
  size_t name_start = 0;
  for (size_t at = path.find('\\'); at != std::string::npos; at = path.find('\\', at + 1)) {
    const std::string_view name = std::string_view{path}.substr(name_start, at - name_start);
    const bool is_in_doubt = charset == nullptr && may_absorb_backslash(name);
    has_guessed |= is_in_doubt;
    if (charset != nullptr ? charset->absorbs_backslash(name) : is_in_doubt && !looks_european(name))
      continue;
    path[at] = '/';
    name_start = at + 1;
  }
  return has_guessed;
}

}  // namespace sf
