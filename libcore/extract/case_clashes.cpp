#include "extract/case_clashes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <clocale>
#include <cwchar>
#include <cwctype>

#include "extract/placement.hpp"
#include "io/volume.hpp"

namespace sf {
namespace {

/// Bytes that are not UTF-8 stay as they are.
std::string folded(std::string_view path) {
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = ::uselocale(utf8);
  std::string key;
  while (!path.empty()) {
    std::mbstate_t state{};
    wchar_t letter = 0;
    const size_t length = std::mbrtowc(&letter, path.data(), path.size(), &state);
    const bool is_valid = length > 0 && length <= path.size();
    key += bytes_of(is_valid ? std::towupper(letter)
                             : static_cast<wint_t>(~static_cast<unsigned char>(path[0])));
    path.remove_prefix(is_valid ? length : 1);
  }
  ::uselocale(previous);
  return key;
}

bool ignores_case(const File& directory) {
  const std::string name = temporary_name();
  if (!File{::openat(directory.descriptor(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
            name})
    return false;
  std::string upper = name;
  upper[1] = static_cast<char>(std::toupper(upper[1]));
  const bool is_found = ::faccessat(directory.descriptor(), upper.c_str(), F_OK, 0) == 0;
  ::unlinkat(directory.descriptor(), name.c_str(), 0);
  return is_found;
}

}  // namespace

CaseClashes::CaseClashes(const File& root) {
  if (!VolumeTraits::of(root).has_own_metadata && ignores_case(root)) claimed_.emplace();
}

void CaseClashes::claim(const std::string& path) {
  if (!claimed_) return;
  const std::string key = folded(path);
  if (const auto first = claimed_->find(key); first && *first != path)
    throw PathError{"is not extracted, since this file system cannot tell it from ", *first};
  claimed_->set(key, path);
}

}  // namespace sf
