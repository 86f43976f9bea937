#include "storage/request_digests.hpp"

// EVP would refuse MD5 on a machine in FIPS mode, though it only guards against a garbled upload.
#define OPENSSL_API_COMPAT 10101
#include <openssl/hmac.h>
#include <openssl/md5.h>
#include <openssl/sha.h>

#include "base/buffer.hpp"
#include "storage/shared_library.hpp"

namespace sf {
namespace {

// A process holds one library of each name. If we loaded the system's libcrypto first, a libcurl that comes
// with a newer one could no longer be loaded. So take whichever libcurl brings.
SharedLibrary find_libcrypto() {
  const SharedLibrary curl{libcurl_name};
  return curl.has("MD5_Init") ? curl : SharedLibrary{"libcrypto.so.3"};
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is declared.
#define SF_CRYPTO(name) decltype(&::name) name = library.function<decltype(&::name)>(#name)

struct Crypto {
  SharedLibrary library = find_libcrypto();
  SF_CRYPTO(EVP_sha256);
  SF_CRYPTO(EVP_Digest);
  SF_CRYPTO(HMAC);
  SF_CRYPTO(MD5_Init);
  SF_CRYPTO(MD5_Update);
  SF_CRYPTO(MD5_Final);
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
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (crypto().EVP_Digest(bytes.data(), bytes.size(), unsigned_bytes(digest), nullptr, crypto().EVP_sha256(),
                          nullptr) != 1) {
    throw Error{"cannot sign a request: libcrypto refuses SHA-256"};
  }
  return digest;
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
