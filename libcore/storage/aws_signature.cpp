#include "storage/aws_signature.hpp"

#include <algorithm>
#include <map>

#include "storage/request_digests.hpp"
#include "storage/url.hpp"

namespace sf {
namespace {

constexpr std::string_view signing_algorithm = "AWS4-HMAC-SHA256";

/// "20130524T000000Z"
std::string amazon_time(std::time_t time) {
  std::tm parts{};
  ::gmtime_r(&time, &parts);
  std::array<char, 32> text;
  return {text.data(), std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", &parts)};
}

/// Without the scheme's own port, which a gateway would drop before the signature is checked.
std::string_view host_header(const UrlParts& url) {
  const std::string_view usual_port = url.scheme == "https" ? ":443" : ":80";
  return url.host.ends_with(usual_port) ? url.host.substr(0, url.host.size() - usual_port.size()) : url.host;
}

std::string canonical_query(std::string_view query) {
  std::vector<std::pair<std::string_view, std::string_view>> parameters;
  while (!query.empty()) {
    std::string_view value = take_until(query, '&');
    const std::string_view name = take_until(value, '=');
    parameters.emplace_back(name, value);
  }
  std::ranges::sort(parameters);
  std::string sorted;
  for (const auto& [name, value] : parameters) sorted += concat(sorted.empty() ? "" : "&", name, '=', value);
  return sorted;
}

struct CanonicalHeaders {
  std::string lines;
  std::string names;
};

CanonicalHeaders canonical_headers(const std::vector<std::string>& headers) {
  std::map<std::string, std::string> sorted;
  for (std::string_view header : headers) {
    std::string name{take_until(header, ':')};
    for (char& letter : name) {
      if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    std::ranges::unique_copy(trimmed(header), std::back_inserter(sorted[name]),
                             [](char one, char next) { return one == ' ' && next == ' '; });
  }
  CanonicalHeaders canonical;
  for (const auto& [name, value] : sorted) {
    canonical.lines += concat(name, ':', value, '\n');
    canonical.names += concat(canonical.names.empty() ? "" : ";", name);
  }
  return canonical;
}

/// The secret key, narrowed by each part of the scope in turn.
std::string signing_key(std::string_view secret_key, std::string_view scope) {
  std::string key = concat("AWS4", secret_key);
  while (!scope.empty()) key = hmac_sha256(key, take_until(scope, '/'));
  return key;
}

}  // namespace

std::vector<std::string> signature_headers(const HttpRequest& request, const AwsCredentials& credentials,
                                           std::string_view region, std::time_t now) {
  const UrlParts url = split_url(request.url);
  const std::string time = amazon_time(now);
  // Content-MD5 protects what is uploaded, and is signed.
  const std::string payload = request.body != nullptr ? "UNSIGNED-PAYLOAD" : to_hex(sha256(""));
  // Host is among them so that what is sent is what was signed, however libcurl would spell it.
  std::vector<std::string> added{concat("Host: ", host_header(url)), "x-amz-content-sha256: " + payload,
                                 "x-amz-date: " + time};
  if (!credentials.session_token.empty())
    added.push_back("x-amz-security-token: " + credentials.session_token);

  std::vector<std::string> all = request.headers;
  all.append_range(added);
  const CanonicalHeaders headers = canonical_headers(all);
  const std::string canonical_request =
      concat(request.method, '\n', url.path, '\n', canonical_query(url.query), '\n', headers.lines, '\n',
             headers.names, '\n', payload);
  const std::string scope = concat(time.substr(0, time.find('T')), '/', region, "/s3/aws4_request");
  const std::string signature = hmac_sha256(
      signing_key(credentials.secret_key, scope),
      concat(signing_algorithm, '\n', time, '\n', scope, '\n', to_hex(sha256(canonical_request))));
  added.push_back(concat("Authorization: ", signing_algorithm, " Credential=", credentials.access_key, '/',
                         scope, ", SignedHeaders=", headers.names, ", Signature=", to_hex(signature)));
  return added;
}

}  // namespace sf
