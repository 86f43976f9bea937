#pragma once

#include "io/file.hpp"

// The digests that S3 requests carry, as raw bytes. The first call loads libcurl and libcrypto.

namespace sf {

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
std::string md5(const File& file);

}  // namespace sf
