#pragma once

#include "storage/http_client.hpp"

namespace sf {

struct AwsConfig {
  /// Empty for Amazon's own.
  std::string endpoint;
  HttpOptions http;
};

/// From the AWS variables and the shared files, and from nowhere else.
AwsConfig load_aws_config();

}  // namespace sf
