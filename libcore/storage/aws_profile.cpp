#include "storage/aws_profile.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

#include "io/line_reader.hpp"
#include "io/program.hpp"

namespace sf {
namespace {

using Sections = std::vector<std::pair<std::string, AwsSection>>;

/// Follows Python's configparser: a line that is indented further than a key goes on with its value.
class IniParser {
 public:
  void add(std::string_view whole) {
    const std::string_view line = trimmed(whole);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) return;
    const size_t indent = line.data() - whole.data();
    const bool continues = !key_.empty() && indent > key_indent_;
    if (!continues && line.starts_with('[')) {
      sections.emplace_back(trimmed(line.substr(1, line.find(']') - 1)), AwsSection{});
      return key_.clear();
    }
    if (sections.empty()) return;
    AwsSection& section = sections.back().second;
    const size_t mark = std::min(line.find_first_of("=:"), line.size());
    std::string key{trimmed(line.substr(0, mark))};
    std::ranges::transform(key, key.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const std::string_view value = trimmed(line.substr(std::min(mark + 1, line.size())));
    if (continues && section[key_].empty()) {
      section[concat(key_, '.', key)] = value;
    } else if (continues && key_ == "credential_process") {
      section[key_] += concat(' ', line);
    } else {
      // No other value has several lines, so this is a key that was indented by mistake.
      section[key_ = key] = value;
      key_indent_ = indent;
    }
  }

  Sections sections;

 private:
  std::string key_;
  size_t key_indent_ = 0;
};

/// A file that cannot be read counts as empty.
Sections read_ini(const char* variable, std::string_view usual_name) {
  std::string path = aws_variable(variable);
  if (path.empty()) path = concat("~/.aws/", usual_name);
  if (path.starts_with("~/")) path.replace(0, 1, aws_variable("HOME"));
  File file{::open(path.c_str(), O_RDONLY | O_CLOEXEC), path};
  if (!file || S_ISDIR(file.status().st_mode)) return {};
  IniParser parser;
  for (LineReader lines{std::move(file), '\n', MiB}; const auto line = lines.next();) {
    if (line->contains('\0')) throw Error{lines.position(), ": has a NUL byte; save the file as UTF-8"};
    parser.add(*line);
  }
  return std::move(parser.sections);
}

/// Adds the sections whose titles fit, over what [DEFAULT] has. Returns whether there were any.
bool gather(const Sections& sections, const std::function<bool(const std::string&)>& fits, AwsSection& into) {
  AwsSection own;
  bool is_found = false;
  for (const auto& [title, section] : std::views::reverse(sections)) {
    if (!fits(title)) continue;
    is_found = true;
    own.insert(section.begin(), section.end());
  }
  for (const auto& [title, section] : sections) {
    if (is_found && title == "DEFAULT") own.insert(section.begin(), section.end());
  }
  for (auto& [key, value] : own) into[key] = std::move(value);
  return is_found;
}

bool is_titled(const std::string& title, const std::string& kind, const std::string& name) {
  return split_words(title) == std::vector{kind, name} || title == concat(kind, ' ', name);
}

}  // namespace

std::string aws_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string{trimmed(value)};
}

std::string value_in(const AwsSection& section, std::string_view key) {
  const auto found = section.find(key);
  return found == section.end() ? "" : found->second;
}

std::string word_in(const AwsSection& section, std::string_view key) {
  const std::string value = value_in(section, key);
  return std::string{trimmed(value.substr(0, std::min(value.find(" #"), value.find(" ;"))))};
}

std::string AwsProfile::setting(std::initializer_list<const char*> variables,
                                std::initializer_list<const char*> keys) const {
  for (const char* name : variables) {
    if (std::string value = aws_variable(name); !value.empty()) return value;
  }
  for (const char* key : keys) {
    if (std::string value = word_in(all, key); !value.empty()) return value;
  }
  return "";
}

AwsProfile AwsProfile::read() {
  AwsProfile profile;
  std::string name = profile.setting({"AWS_DEFAULT_PROFILE", "AWS_PROFILE"}, {});
  if (name.empty()) name = "default";
  const Sections config = read_ini("AWS_CONFIG_FILE", "config");
  const bool is_configured = gather(
      config,
      [&](const std::string& title) {
        return is_titled(title, "profile", name) || (title == "default" && title == name);
      },
      profile.all);
  const bool has_keys = gather(
      read_ini("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
      [&](const std::string& title) { return title == name; }, profile.credentials);
  if (!is_configured && !has_keys && name != "default")
    throw Error{"the AWS profile \"", name,
                "\" is in neither the config nor the credentials file, or they cannot be read"};
  for (const auto& [key, value] : profile.credentials) profile.all[key] = value;
  const std::string services = word_in(profile.all, "services");
  gather(
      config, [&](const std::string& title) { return is_titled(title, "services", services); }, profile.all);
  return profile;
}

}  // namespace sf
