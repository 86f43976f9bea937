#pragma once

#include <span>
#include <utility>
#include <vector>

#include "format/slice.hpp"

namespace sf {

/// A chunk's checksum and length, mixed. It only finds candidates: chunks are equal when their bytes are. A
/// dropped chunk has 0.
enum class Fingerprint : uint64_t {};
Fingerprint fingerprint_of(uint32_t checksum, uint32_t length);
/// By position.
std::vector<Fingerprint> fingerprints_of(std::span<const ChunkPlace> chunks);

/// One hook in this many is kept in the bundle.
inline constexpr uint32_t stored_hook_sample = 128;
inline constexpr unsigned hook_key_bits = 42;

/// What an index knows a fingerprint by. These are other bits than those that choose the minimum,
/// whose leading bits are near zero.
inline uint64_t hook_key(const Fingerprint& fingerprint) {
  return std::to_underlying(fingerprint) & ((uint64_t{1} << hook_key_bits) - 1);
}
/// The key by which release 1.0 knew a chunk.
inline uint64_t format_1_hook_key(std::string_view bytes) {
  return load_sortable(sha256_of(bytes).data() + 8) >> (64 - hook_key_bits);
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
