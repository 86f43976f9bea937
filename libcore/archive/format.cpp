#include "archive/format.hpp"

#include <zlib.h>

#include "base/quoting.hpp"

namespace sf {

void Reading::convert(std::string& name) const {
  if (charset == nullptr) return;
  if (std::optional<std::string> converted = charset->to_utf8(name)) {
    name = std::move(*converted);
  } else {
    sink.skip(name, concat("is not a name in ", charset->name(), "; it keeps its bytes"));
  }
}

void Reading::convert_legacy_names(Member& member) const {
  for (std::string* name : names_in(member)) {
    if (!is_utf8(*name)) convert(*name);
  }
}

uint32_t crc_of(std::string_view bytes, uint32_t crc) {
  // zlib starts afresh when it is given a null pointer.
  if (bytes.empty()) return crc;
  return static_cast<uint32_t>(crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::vector<std::string*> names_in(Member& member) {
  std::vector<std::string*> names{&member.entry.path, &member.link_to};
  if (auto* link = std::get_if<LinkTarget>(&member.entry.referent)) names.push_back(&link->path);
  return names;
}

Xattrs xattrs_of(archive_entry* header) {
  Xattrs xattrs;
  if (archive_entry_xattr_reset(header) == 0) return xattrs;
  const char* name = nullptr;
  const void* value = nullptr;
  for (size_t size = 0; archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK;)
    xattrs.emplace_back(name, size > 0 ? std::string{static_cast<const char*>(value), size} : "");
  return xattrs;
}

}  // namespace sf
