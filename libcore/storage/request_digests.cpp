#include "storage/request_digests.hpp"

// EVP would refuse MD5 on a machine in FIPS mode, though it only guards against a garbled upload.
#define OPENSSL_API_COMPAT 10101
#include <openssl/hmac.h>
#include <openssl/md5.h>
#include <openssl/sha.h>

#include "base/buffer.hpp"
#include "base/coding.hpp"
#include "base/hash.hpp"
#include "base/shared_library.hpp"

namespace sf {
namespace {

struct Crypto {
  // If the system's libcrypto came first, a libcurl that needs a newer one could no longer be loaded.
  SharedLibrary curl = load_libcurl();
  SharedLibrary library = load_libcrypto();
  SF_LOADED(EVP_sha256);
  SF_LOADED(HMAC);
  SF_LOADED(MD5_Init);
  SF_LOADED(MD5_Update);
  SF_LOADED(MD5_Final);
};

const Crypto& crypto() {
  static const Crypto loaded;
  return loaded;
}

unsigned char* unsigned_bytes(std::string& digest) {
  return reinterpret_cast<unsigned char*>(digest.data());
}

}  // namespace

std::string sha256(std::string_view bytes) {
  // For the order in which the libraries are loaded.
  crypto();
  return std::string{bytes_of(sha256_of(bytes))};
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (crypto().HMAC(crypto().EVP_sha256(), key.data(), static_cast<int>(key.size()),
                    reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                    unsigned_bytes(digest), nullptr) == nullptr) {
    throw Error{"cannot sign a request: libcrypto refuses HMAC-SHA-256"};
  }
  return digest;
}

std::string md5(const File& file) {
  MD5_CTX context;
  crypto().MD5_Init(&context);
  Buffer block;
  block.resize(256 * KiB);
  for (uint64_t offset = 0, size = file.size(); offset < size; offset += block.size())
    crypto().MD5_Update(&context, block.data(), file.read_at(offset, block.data(), block.size()));
  std::string digest(MD5_DIGEST_LENGTH, '\0');
  crypto().MD5_Final(unsigned_bytes(digest), &context);
  return digest;
}

}  // namespace sf
