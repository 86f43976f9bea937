#pragma once

#include "storage/aws_profile.hpp"
#include "storage/http_client.hpp"

namespace sf {

/// Where and how to reach S3, from the AWS variables and a profile.
struct AwsConfig {
  explicit AwsConfig(const AwsProfile& profile);
  /// Without a slash at its end.
  std::string url_of(const std::string& bucket) const;

  /// Empty for Amazon's own.
  std::string endpoint;
  std::string region;
  /// Empty, "auto", "path" or "virtual".
  std::string addressing_style;
  HttpOptions http;
};

}  // namespace sf
