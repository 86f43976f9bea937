#pragma once

#include <span>
#include <vector>

#include "base/coding.hpp"
#include "base/hash.hpp"

namespace sf {

/// One hook in this many is kept in the bundle.
inline constexpr uint32_t stored_hook_sample = 128;
inline constexpr unsigned hook_key_bits = 42;

/// What an index knows a fingerprint by. These are other bits than those that choose the minimum,
/// whose leading bits are near zero.
inline uint64_t hook_key(const Fingerprint& fingerprint) {
  return load_sortable(fingerprint.data() + 8) >> (64 - hook_key_bits);
}

struct Hook {
  uint64_t key;
  /// How often the groups can double before this fingerprint is no longer the smallest of its own.
  unsigned level;
};

inline constexpr unsigned top_hook_level = 15;

/// The smallest of each `sample` fingerprints of a container. Groups shrink so as to give at least two.
std::vector<Hook> choose_hooks(std::span<const Fingerprint> fingerprints, uint32_t sample);

}  // namespace sf
