#include "base/hash.hpp"

#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/coding.hpp"

namespace sf {

uint64_t hash64_with_avx2(const char* bytes, size_t size, uint64_t seed);

#ifdef __x86_64__
namespace {

// __builtin_cpu_supports asks the processor a dozen questions as the program starts, and a virtual machine
// traps each.
[[gnu::target("xsave")]] bool can_use_avx2() {
  std::array<unsigned, 4> answer{};
  auto& [a, b, c, d] = answer;
  constexpr unsigned saves_vector_registers = 0b110;
  __cpuid(1, a, b, c, d);
  if ((c & bit_OSXSAVE) == 0 || (c & bit_AVX) == 0 ||
      (_xgetbv(0) & saves_vector_registers) != saves_vector_registers)
    return false;
  __cpuid_count(7, 0, a, b, c, d);
  return (b & bit_AVX2) != 0;
}

}  // namespace
#endif

uint64_t hash64(std::string_view bytes, uint64_t seed) {
#ifdef __x86_64__
  if (bytes.size() > XXH3_MIDSIZE_MAX) {
    if (static const bool has_avx2 = can_use_avx2(); has_avx2)
      return hash64_with_avx2(bytes.data(), bytes.size(), seed);
  }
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
