#include "base/iso_time.hpp"
#include "base/moments.hpp"
#include "base/posix_acl.hpp"
#include "base/sizes.hpp"
#include "input.hpp"
#include "io/program.hpp"
#include "sample/sample_key.hpp"
#include "storage/aws_config.hpp"
#include "storage/url.hpp"
#include "tar/tar_output.hpp"

namespace sf::fuzz {
namespace {

void take_aws_files(const std::string& text) {
  const File file = file_of(text);
  for (const char* variable : {"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"})
    ::setenv(variable, concat("/proc/self/fd/", file.descriptor()).c_str(), 1);
  // No keys are loaded, since that would run whatever the text names as its credential_process.
  AwsConfig{AwsProfile::read()}.url_of("bucket");
}

void take_url(const std::string& text) {
  require(url_decode(url_encode(text, false)) == text);
  url_decode(split_url("http://" + text).path);
}

void take_sample_key(const std::string& text) {
  std::string_view path = text;
  const SampleKey key{std::string{take_until(path, '\n')}};
  require(path.contains(key.of(path)));
}

void take_access_list(const std::string& text) {
  for (const std::string& list :
       {text, searchable_list(text), list_naming(text, 1, 2), list_for_writers(text)}) {
    Attributes attributes{.mode = S_IFREG | 0640, .xattrs = encode_xattrs({{access_list_key, list}})};
    require(permissions_without_list(attributes) <= 07777);
    fit_list_to_mode(attributes);
    fit_mode_to_list(attributes);
  }
}

constexpr std::array<void (*)(const std::string&), 9> parsers{
    take_aws_files,
    take_url,
    take_sample_key,
    take_access_list,
    [](const std::string& text) { require(parse_size(text) <= INT64_MAX); },
    [](const std::string& text) { parse_moment(text); },
    [](const std::string& text) { parse_iso_time(text); },
    [](const std::string& text) { split_words(text); },
    [](const std::string& text) { NumberedNames{text}(1); }};

}  // namespace

// The short texts that users type or configure. The first byte chooses the parser.
void take(std::string_view input) {
  if (!input.empty())
    parsers[static_cast<unsigned char>(input.front()) % parsers.size()](std::string{input.substr(1)});
}

}  // namespace sf::fuzz
