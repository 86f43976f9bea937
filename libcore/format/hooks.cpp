#include "format/hooks.hpp"

#include <algorithm>
#include <utility>

namespace sf {

Fingerprint fingerprint_of(uint32_t checksum, uint32_t length) {
  // Each step can be undone, so no two pairs get one fingerprint.
  uint64_t mixed = (uint64_t{length} << 32 | checksum) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
  return Fingerprint{mixed ^ mixed >> 32};
}

std::vector<Fingerprint> fingerprints_of(std::span<const ChunkPlace> chunks) {
  std::vector<Fingerprint> fingerprints;
  fingerprints.reserve(chunks.size());
  for (const ChunkPlace& place : chunks) fingerprints.push_back(fingerprint_of(place.checksum, place.length));
  return fingerprints;
}

std::vector<Hook> choose_hooks(std::span<const Fingerprint> fingerprints, uint32_t sample) {
  const size_t group = std::clamp<size_t>((fingerprints.size() + 1) / 2, 1, sample);
  struct Contender {
    uint64_t rank;
    size_t hook;
    bool operator<(const Contender& other) const { return rank < other.rank; }
  };
  const auto rank_of = [](const Fingerprint& fingerprint) { return std::to_underlying(fingerprint); };

  std::vector<Hook> hooks;
  std::vector<Contender> round;
  for (size_t at = 0; at < fingerprints.size(); at += group) {
    const auto members = fingerprints.subspan(at, std::min(group, fingerprints.size() - at));
    const Fingerprint& smallest = *std::ranges::min_element(members, {}, rank_of);
    round.push_back({rank_of(smallest), hooks.size()});
    hooks.push_back({hook_key(smallest), 0});
  }
  // A knock-out between neighbours: the winners of each round are the hooks of groups twice as large.
  unsigned level = 0;
  while (round.size() > 2) {
    ++level;
    for (size_t at = 0; at < round.size(); at += 2) {
      round[at / 2] = std::min(round[at], round[std::min(at + 1, round.size() - 1)]);
      hooks[round[at / 2].hook].level = level;
    }
    round.resize((round.size() + 1) / 2);
  }
  // Keep the two finalists at every sampling rate. A small container would otherwise get no hook at a low
  // rate, and never be found.
  for (const Contender& finalist : round) hooks[finalist.hook].level = top_hook_level - 1;
  return hooks;
}

}  // namespace sf
