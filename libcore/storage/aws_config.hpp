#pragma once

#include "storage/aws_signature.hpp"

namespace sf {

struct AwsConfig {
  /// Empty for Amazon's own.
  std::string endpoint;
  std::string region;
  /// Empty if there are none.
  AwsCredentials credentials;
  HttpOptions http;
};

/// From the AWS variables and the shared files, and from nowhere else.
AwsConfig load_aws_config();

}  // namespace sf
