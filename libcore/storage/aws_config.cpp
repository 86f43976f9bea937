#include "storage/aws_config.hpp"

#include <map>

#include "base/quoting.hpp"
#include "io/line_reader.hpp"
#include "storage/url.hpp"

namespace sf {
namespace {

/// A key that is indented under another is named "OUTER.KEY".
using Section = std::map<std::string, std::string, std::less<>>;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string{trimmed(value)};
}

std::string first_of(std::initializer_list<std::string> choices) {
  const auto* found =
      std::ranges::find_if(choices, [](const std::string& choice) { return !choice.empty(); });
  return found == choices.end() ? "" : *found;
}

/// Returns whether the file has the section "[KIND NAME]", or "[NAME]" for an empty kind.
bool read_section(const std::string& path, std::string_view kind, std::string_view name, Section& into) {
  std::optional<File> file = File::open_if_exists(path, O_RDONLY);
  if (!file) return false;
  LineReader lines{std::move(*file), '\n', MiB};
  bool found = false;
  bool inside = false;
  std::string outer;
  while (const auto whole = lines.next()) {
    std::string_view line = trimmed(*whole);
    if (line.find('\0') != std::string_view::npos)
      throw Error{lines.position(), ": has a NUL byte; save the file as UTF-8"};
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      const std::string_view title = trimmed(line.substr(1, line.find(']') - 1));
      inside = title.starts_with(kind) && trimmed(title.substr(kind.size())) == name;
      found |= inside;
      outer.clear();
    } else if (inside) {
      std::string key{trimmed(take_until(line, '='))};
      std::ranges::transform(key, key.begin(), [](unsigned char letter) { return std::tolower(letter); });
      const std::string_view value = trimmed(line.substr(0, std::min(line.find(" #"), line.find(" ;"))));
      const bool is_nested = !outer.empty() && std::isspace(static_cast<unsigned char>(whole->front())) != 0;
      if (!is_nested) outer = value.empty() ? key : "";
      into[is_nested ? concat(outer, '.', key) : key] = value;
    }
  }
  return found;
}

Section read_profile() {
  const std::string home = variable("HOME");
  const std::string config = first_of({variable("AWS_CONFIG_FILE"), home + "/.aws/config"});
  const std::string chosen = first_of({variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE")});
  const std::string name = first_of({chosen, "default"});
  Section profile;
  bool found = name == "default" && read_section(config, "", name, profile);
  found |= read_section(config, "profile ", name, profile);
  found |= read_section(first_of({variable("AWS_SHARED_CREDENTIALS_FILE"), home + "/.aws/credentials"}), "",
                        name, profile);
  if (!found && name != "default")
    throw Error{"the AWS profile \"", name, "\" is in neither the config nor the credentials file"};
  if (profile.contains("services"))
    read_section(config, "services ", std::string{profile["services"]}, profile);
  return profile;
}

AwsCredentials choose_credentials(Section& profile) {
  AwsCredentials chosen{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                        variable("AWS_SESSION_TOKEN")};
  if (chosen.access_key.empty() && chosen.secret_key.empty()) {
    for (const char* key : {"role_arn", "sso_session", "sso_start_url", "credential_process"}) {
      if (profile.contains(key))
        throw Error{"the AWS profile uses ", key,
                    "; get its keys with: eval \"$(aws configure export-credentials --format env)\""};
    }
    chosen = {profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]};
  }
  if (chosen.access_key.empty() != chosen.secret_key.empty())
    throw Error{"AWS credentials need both an access key id and a secret access key"};
  if (needs_quoting(chosen.session_token) || needs_quoting(chosen.access_key) ||
      needs_quoting(chosen.secret_key)) {
    throw Error{"the AWS credentials hold a control character or start with a quote"};
  }
  return chosen;
}

std::string choose_endpoint(Section& profile) {
  std::string endpoint = first_of({variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"),
                                   profile["s3.endpoint_url"], profile["endpoint_url"]});
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  if (endpoint.empty()) return endpoint;
  const bool is_web = endpoint.starts_with("http://") || endpoint.starts_with("https://");
  if (!is_web || endpoint.find_first_of("@?#") != std::string::npos)
    throw Error{"the AWS endpoint must start with http:// or https://, and hold no user name or query"};
  // A path can be spelt in many ways, and a signature needs one of them.
  const UrlParts url = split_url(endpoint);
  return concat(url.scheme, "://", url.host, url_encode(url_decode(url.path), true));
}

}  // namespace

AwsConfig load_aws_config() {
  Section profile = read_profile();
  AwsConfig config;
  config.credentials = choose_credentials(profile);
  config.region =
      first_of({variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"), profile["region"], "us-east-1"});
  if (url_encode(config.region, false) != config.region || config.region.find('.') != std::string::npos)
    throw Error{"\"", config.region, "\" is not an AWS region"};
  config.http.ca_bundle = first_of({variable("AWS_CA_BUNDLE"), profile["ca_bundle"]});
  const std::string attempts = first_of({variable("AWS_MAX_ATTEMPTS"), profile["max_attempts"]});
  if (!attempts.empty() && !parse_number(attempts, config.http.attempts))
    throw Error{"AWS_MAX_ATTEMPTS must be a whole number"};
  config.endpoint = choose_endpoint(profile);
  return config;
}

}  // namespace sf
