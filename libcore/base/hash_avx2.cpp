// Compiled for AVX2, and called only where the processor has that.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>

namespace sf {

uint64_t hash64_with_avx2(const char* bytes, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

}  // namespace sf
