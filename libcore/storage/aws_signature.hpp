#pragma once

#include <ctime>

#include "storage/http_client.hpp"

namespace sf {

struct AwsCredentials {
  std::string access_key;
  std::string secret_key;
  /// Only temporary keys have one.
  std::string session_token;

  bool operator==(const AwsCredentials&) const = default;
};

/// The headers that sign `request` for S3, by AWS Signature Version 4. Its path, and the names and values in
/// its query, must be as `url_encode` gives them.
///
/// libcurl can sign too, but what it signs and which options it then refuses differ between its versions.
std::vector<std::string> signature_headers(const HttpRequest& request, const AwsCredentials& credentials,
                                           std::string_view region, std::time_t now);

}  // namespace sf
