// The low-level calls link only SHA-256 itself. EVP would add the provider machinery, and a millisecond, to
// every start.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include "base/hash.hpp"

namespace sf {

struct Sha256Builder::State : SHA256_CTX {};

Sha256Builder::Sha256Builder() : state_{std::make_unique<State>()} {
  SHA256_Init(state_.get());
}

Sha256Builder::~Sha256Builder() = default;

void Sha256Builder::add(std::string_view bytes) {
  SHA256_Update(state_.get(), bytes.data(), bytes.size());
}

Sha256 Sha256Builder::finish() {
  Sha256 digest;
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), state_.get());
  return digest;
}

Sha256 sha256_of(std::string_view bytes) {
  Sha256Builder builder;
  builder.add(bytes);
  return builder.finish();
}

}  // namespace sf
