#pragma once

#include "base/coding.hpp"

namespace sf {

/// Something that a store has come to use. A reader refuses the store if it does not know one that is
/// required, and keeps any other as it is.
struct Feature {
  std::string name;
  bool is_required = false;
  /// Whatever the feature has to remember.
  std::string state;

  static constexpr const char* solid_frames = "solid-frames";
  /// How far recompression has come.
  static constexpr const char* recompression = "recompression";
  /// The last purge.
  static constexpr const char* purge = "purge";
  /// The store was upgraded, and so has hooks of format 1.
  static constexpr const char* upgraded = "upgraded";
};
void fields(auto& io, Is<Feature> auto& r) {
  io(r.name, r.is_required, r.state);
}

/// Throws Error, which names it, unless this version has the feature.
inline void require_feature(std::string_view name, std::string_view object) {
  if (name != Feature::solid_frames)
    throw Error{object, ": needs the feature \"", name.substr(0, 100),
                "\", which this version of sftools lacks; upgrade sftools"};
}

}  // namespace sf
