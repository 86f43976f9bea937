// EVP would cost a tiny file more than its digest does, and the first one a millisecond.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include "base/hash.hpp"
#include "base/shared_library.hpp"

namespace sf {
namespace {

struct Sha256Functions {
  SharedLibrary library = load_libcrypto();
  SF_LOADED(SHA256_Init);
  SF_LOADED(SHA256_Update);
  SF_LOADED(SHA256_Final);
};

const Sha256Functions& libcrypto() {
  static const Sha256Functions loaded;
  return loaded;
}

}  // namespace

struct Sha256Builder::State : SHA256_CTX {};

Sha256Builder::Sha256Builder() : state_{std::make_unique<State>()} {
  libcrypto().SHA256_Init(state_.get());
}

Sha256Builder::~Sha256Builder() = default;

void Sha256Builder::add(std::string_view bytes) {
  libcrypto().SHA256_Update(state_.get(), bytes.data(), bytes.size());
}

Sha256 Sha256Builder::finish() {
  Sha256 digest;
  libcrypto().SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), state_.get());
  return digest;
}

Sha256 sha256_of(std::string_view bytes) {
  Sha256Builder builder;
  builder.add(bytes);
  return builder.finish();
}

}  // namespace sf
