#include "base/hash.hpp"

#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/coding.hpp"

namespace sf {

uint64_t hash64_with_avx2(const char* bytes, size_t size, uint64_t seed);

uint64_t hash64(std::string_view bytes, uint64_t seed) {
#ifdef __x86_64__
  if (bytes.size() > XXH3_MIDSIZE_MAX && __builtin_cpu_supports("avx2"))
    return hash64_with_avx2(bytes.data(), bytes.size(), seed);
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Digest random_digest() {
  Digest bytes;
  if (::getentropy(bytes.data(), bytes.size()) != 0) throw IoError{"read", "random numbers", errno};
  return bytes;
}

uint64_t random_number() {
  return load<uint64_t>(random_digest().data());
}

struct DigestBuilder::State {
  XXH3_state_t xxh;
};

DigestBuilder::DigestBuilder() : state_{std::make_unique<State>()} {
  XXH3_128bits_reset(&state_->xxh);
}
DigestBuilder::~DigestBuilder() = default;

void DigestBuilder::add(std::string_view bytes) {
  XXH3_128bits_update(&state_->xxh, bytes.data(), bytes.size());
}

Digest DigestBuilder::result() const {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits_digest(&state_->xxh));
  return std::bit_cast<Digest>(canonical);
}

}  // namespace sf
