// The low-level calls link only SHA-256 itself. EVP would add the provider machinery, and a millisecond, to
// every start.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include "base/hash.hpp"

namespace sf {

Sha256 sha256_of(std::string_view bytes) {
  Sha256 digest;
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &context);
  return digest;
}

}  // namespace sf
