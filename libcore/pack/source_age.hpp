#pragma once

#include "io/metadata.hpp"

namespace sf {

enum class Age : uint8_t { young, old, unknown };

/// Whether a file has been left alone for `min_age` seconds. Without that, nothing is known.
inline Age age_of(const SourceState& file, Timestamp now, std::optional<double> min_age) {
  if (!min_age) return Age::unknown;
  if (*min_age == 0) return Age::old;
  // A file server's clock may be somewhat ahead, and then the file's time will come. Beyond that it says
  // nothing.
  constexpr int64_t day = 86400;
  if (file.ctime.seconds > now.seconds + day) return Age::unknown;
  // Anyone can set the mtime, and setting it changes the ctime.
  const Timestamp changed = file.mtime > now ? file.ctime : std::max(file.mtime, file.ctime);
  return changed > now.minus(*min_age) ? Age::young : Age::old;
}

}  // namespace sf
