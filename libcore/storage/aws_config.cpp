#include "storage/aws_config.hpp"

#include <strings.h>

#include "storage/url.hpp"

namespace sf {
namespace {

std::string choose_endpoint(const AwsProfile& profile) {
  const std::string ignored =
      profile.setting({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"}, {"ignore_configured_endpoint_urls"});
  if (::strcasecmp(ignored.c_str(), "true") == 0) return "";
  std::string endpoint =
      profile.setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, {"s3.endpoint_url", "endpoint_url"});
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  if (endpoint.empty()) return endpoint;
  const bool is_web = endpoint.starts_with("http://") || endpoint.starts_with("https://");
  if (!is_web || endpoint.find_first_of("@?#") != std::string::npos)
    throw Error{"the AWS endpoint must start with http:// or https://, and hold no user name or query"};
  // A path can be spelt in many ways, and a signature needs one of them.
  const UrlParts url = split_url(endpoint);
  return concat(url.scheme, "://", url.host, url_encode(url_decode(url.path), true));
}

bool is_address(std::string_view host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.:") == std::string_view::npos;
}

}  // namespace

AwsConfig::AwsConfig(const AwsProfile& profile)
    : endpoint{choose_endpoint(profile)},
      region{profile.setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, {"region"})},
      addressing_style{profile.setting({}, {"s3.addressing_style"})} {
  if (region.empty()) region = "us-east-1";
  if (url_encode(region, false) != region || region.contains('.'))
    throw Error{"\"", region, "\" is not an AWS region"};
  if (!addressing_style.empty() && addressing_style != "auto" && addressing_style != "path" &&
      addressing_style != "virtual")
    throw Error{"the AWS profile's addressing_style must be auto, path or virtual"};
  http.ca_bundle = profile.setting({"AWS_CA_BUNDLE"}, {"ca_bundle"});
  const std::string attempts = profile.setting({"AWS_MAX_ATTEMPTS"}, {"max_attempts"});
  if (!attempts.empty() && !parse_number(attempts, http.attempts))
    throw Error{"AWS_MAX_ATTEMPTS must be a whole number"};
}

std::string AwsConfig::url_of(const std::string& bucket) const {
  const std::string server =
      endpoint.empty()
          ? concat("https://s3.", region, region.starts_with("cn-") ? ".amazonaws.com.cn" : ".amazonaws.com")
          : endpoint;
  const UrlParts url = split_url(server);
  // A certificate covers one label before the server's name.
  const bool fits_host =
      bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos &&
      !is_address(url.host);
  const bool wants_host = addressing_style == "virtual" || (addressing_style != "path" && endpoint.empty());
  return wants_host && fits_host ? concat(url.scheme, "://", bucket, '.', url.host, url.path)
                                 : concat(server, '/', bucket);
}

}  // namespace sf
