#include "storage/aws_keys.hpp"

#include <algorithm>

#include "base/iso_time.hpp"
#include "base/quoting.hpp"
#include "format/json.hpp"
#include "io/program.hpp"

namespace sf {
namespace {

struct LoadedKeys {
  AwsCredentials keys;
  int64_t expires_at = INT64_MAX;
};

// No message may quote the command's arguments or its output, since either can hold a secret.
LoadedKeys ask_process(const std::string& command) {
  // Time for a user to answer a prompt.
  constexpr std::chrono::minutes limit{5};
  try {
    const auto words = split_words(command);
    if (!words) throw Error{"a quote is not closed"};
    const std::string output = output_of_program(*words, limit);
    JsonDocument document;
    const JsonObject answer = document.parse(output);
    if (answer.integer("Version") != 1) throw Error{"its output does not have \"Version\": 1"};
    LoadedKeys loaded{{answer.text("AccessKeyId").value_or(""), answer.text("SecretAccessKey").value_or(""),
                       answer.text("SessionToken").value_or("")}};
    if (loaded.keys.access_key.empty() || loaded.keys.secret_key.empty())
      throw Error{"its output lacks AccessKeyId or SecretAccessKey"};
    if (const auto expiration = answer.text("Expiration")) {
      const std::optional<int64_t> time = parse_iso_time(*expiration);
      if (!time) throw Error{"its Expiration is not an ISO 8601 time"};
      loaded.expires_at = *time;
    }
    return loaded;
  } catch (const Error& error) {
    throw Error{"the AWS profile's credential_process failed: ", error.what()};
  }
}

AwsCredentials keys_in(const AwsSection& section) {
  const std::string token = word_in(section, "aws_security_token");
  return {word_in(section, "aws_access_key_id"), value_in(section, "aws_secret_access_key"),
          token.empty() ? word_in(section, "aws_session_token") : token};
}

/// In botocore's order.
LoadedKeys find_keys(const AwsProfile& profile) {
  const AwsCredentials given{aws_variable("AWS_ACCESS_KEY_ID"), aws_variable("AWS_SECRET_ACCESS_KEY"),
                             profile.setting({"AWS_SECURITY_TOKEN", "AWS_SESSION_TOKEN"}, {})};
  if (!given.access_key.empty() || !given.secret_key.empty()) return {given};
  const std::string command = value_in(profile.all, "credential_process");
  // Keys beside a role are those that assume it, and so are not the ones that are meant.
  for (const char* key : {"role_arn", "sso_session", "sso_start_url"}) {
    if (!profile.all.contains(key)) continue;
    if (!command.empty()) return ask_process(command);
    throw Error{"the AWS profile uses ", key,
                "; use a second profile with: credential_process = aws configure export-credentials --format "
                "process --profile THIS_ONE"};
  }
  if (profile.credentials.contains("aws_access_key_id")) return {keys_in(profile.credentials)};
  return command.empty() ? LoadedKeys{keys_in(profile.all)} : ask_process(command);
}

}  // namespace

void AwsKeys::load(const AwsProfile& profile) {
  LoadedKeys loaded = find_keys(profile);
  const AwsCredentials& keys = loaded.keys;
  if (keys.access_key.empty() != keys.secret_key.empty())
    throw Error{"AWS credentials need both an access key id and a secret access key"};
  // A file that is being replaced may be empty for a moment.
  if (keys.access_key.empty() && !keys_.access_key.empty()) return;
  if (needs_quoting(keys.session_token) || needs_quoting(keys.access_key) || needs_quoting(keys.secret_key))
    throw Error{"the AWS credentials hold a control character or start with a quote"};
  loaded_at_ = Clock::now();
  if (keys != keys_) {
    earlier_keys_ = std::exchange(keys_, std::move(loaded.keys));
    changed_at_ = loaded_at_;
  }
  expires_at_ = loaded.expires_at;
  plan_renewal();
}

void AwsKeys::plan_renewal() {
  constexpr int64_t ten_minutes = 600;
  const int64_t now = std::time(nullptr);
  renew_at_ =
      std::max(now + 1, expires_at_ - std::clamp<int64_t>((expires_at_ - now + 1) / 2, 0, ten_minutes));
}

AwsCredentials AwsKeys::current() {
  const std::lock_guard lock{mutex_};
  if (std::time(nullptr) < renew_at_) return keys_;
  try {
    load(AwsProfile::read());
  } catch (const Error&) {
    // The old keys do until they expire.
    if (std::time(nullptr) >= expires_at_) throw;
    plan_renewal();
  }
  return keys_;
}

bool AwsKeys::renew(Clock::time_point signed_at) {
  const std::lock_guard lock{mutex_};
  // Of the requests that are refused together, one loads for all.
  if (loaded_at_ < signed_at) load(AwsProfile::read());
  return changed_at_ >= signed_at;
}

bool AwsKeys::exist() const {
  const std::lock_guard lock{mutex_};
  return !keys_.access_key.empty();
}

bool AwsKeys::are_quoted_in(std::string_view text) const {
  const std::lock_guard lock{mutex_};
  for (const AwsCredentials* keys : {&keys_, &earlier_keys_}) {
    for (const std::string& secret : {keys->access_key, keys->secret_key, keys->session_token}) {
      // A server may quote only the start of a long token.
      if (!secret.empty() && text.contains(secret.substr(0, 16))) return true;
    }
  }
  return false;
}

}  // namespace sf
