#include "pack/cutter.hpp"

#include <algorithm>
#include <array>

namespace sf {
namespace {

constexpr size_t smallest_cut = 64 * KiB;
constexpr unsigned boundary_bits = 16;

// Changing these numbers would end deduplication against every store that exists.
constexpr std::array<uint64_t, 256> gear = [] {
  std::array<uint64_t, 256> table{};
  uint64_t state = 0x7366746f6f6c7331;
  for (uint64_t& value : table) {
    state = state * 6364136223846793005 + 1442695040888963407;
    value = (state ^ state >> 29) * 0x9e3779b97f4a7c15;
    value ^= value >> 32;
  }
  return table;
}();

}  // namespace

size_t next_cut(std::string_view data) {
  const size_t end = std::min(data.size(), largest_cut);
  if (end <= smallest_cut) return end;
  uint64_t hash = 0;
  const auto roll = [&](size_t at) { hash = (hash << 1) + gear[static_cast<unsigned char>(data[at])]; };
  for (size_t at = smallest_cut - 64; at < smallest_cut; ++at) roll(at);
#pragma GCC unroll 8
  for (size_t at = smallest_cut; at < end; ++at) {
    roll(at);
    if (hash < uint64_t{1} << (64 - boundary_bits)) return at + 1;
  }
  return end;
}

}  // namespace sf
