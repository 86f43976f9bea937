#pragma once

#include <string_view>

#include "base/ids.hpp"

namespace sf {

inline constexpr size_t largest_cut = 512 * KiB;

/// The length of the first chunk of `data`, which must hold `largest_cut` bytes or all that is left.
/// A boundary depends only on the 64 bytes before it, so an insertion moves few of them.
size_t next_cut(std::string_view data);

}  // namespace sf
