#pragma once

#include <iconv.h>

#include <optional>
#include <string>

namespace sf {

/// A character set that names are converted from.
class Charset {
 public:
  explicit Charset(std::string name);
  Charset(const Charset&) = delete;
  ~Charset();

  const std::string& name() const { return name_; }
  bool is_known() const;
  /// Nothing unless `text` is whole characters of this set.
  std::optional<std::string> to_utf8(std::string_view text) const;
  /// Whether a backslash after `text` would be the second byte of a character.
  bool absorbs_backslash(std::string_view text) const;

 private:
  std::string name_;
  iconv_t converter_;
};

/// Turns the separators of a Windows path into slashes, but not the second bytes of its characters.
/// Without `charset`, the path is UTF-8, or its set is guessed.
/// Returns whether it had to guess.
bool replace_backslashes(std::string& path, const Charset* charset);

}  // namespace sf
