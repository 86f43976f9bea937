#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

namespace sf {

/// XXH3, 64 bits.
uint64_t hash64(std::string_view bytes, uint64_t seed = 0);
inline uint32_t checksum_of(std::string_view bytes) {
  return static_cast<uint32_t>(hash64(bytes));
}

using Digest = std::array<char, 16>;
Digest random_digest();
uint64_t random_number();

/// XXH3, 128 bits, of bytes that arrive in pieces.
class DigestBuilder {
 public:
  DigestBuilder();
  ~DigestBuilder();
  void add(std::string_view bytes);
  Digest result() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

using Sha256 = std::array<char, 32>;
Sha256 sha256_of(std::string_view bytes);

/// The same for bytes that arrive in pieces.
class Sha256Builder {
 public:
  Sha256Builder();
  ~Sha256Builder();
  void add(std::string_view bytes);
  Sha256 finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sf
