#include "format/entry_json.hpp"

namespace sf {
namespace {

constexpr std::array<std::pair<uint32_t, std::string_view>, 7> type_names{{{S_IFREG, "file"},
                                                                           {S_IFDIR, "directory"},
                                                                           {S_IFLNK, "symlink"},
                                                                           {S_IFIFO, "fifo"},
                                                                           {S_IFSOCK, "socket"},
                                                                           {S_IFCHR, "char"},
                                                                           {S_IFBLK, "block"}}};

}  // namespace

std::string_view type_name(uint32_t mode) {
  for (const auto& [type, name] : type_names) {
    if (type == (mode & S_IFMT)) return name;
  }
  return "unknown";
}

uint32_t type_of_name(std::string_view name) {
  for (const auto& [type, known] : type_names) {
    if (known == name) return type;
  }
  return name.size() == 1 ? type_of_letter(name[0]) : 0;
}

void write_attributes(JsonWriter& json, const Entry& entry) {
  json.word("type", type_name(entry.attributes.mode))
      .number("size", entry.size)
      .number("mode", entry.permissions());
  json.number("uid", entry.attributes.uid).number("gid", entry.attributes.gid);
  json.number("mtime", entry.mtime.seconds).number("mtime_ns", entry.mtime.nanoseconds);
  if (entry.is_symlink()) json.text("target", entry.target());
  if (entry.is_device()) json.number("major", entry.device_major()).number("minor", entry.device_minor());
  if (entry.attributes.xattrs.empty()) return;
  json.begin_array("xattrs");
  for (const auto& [name, value] : decode_xattrs(entry.attributes.xattrs))
    json.begin_object().text("name", name).text("value", value).end_object();
  json.end_array();
}

}  // namespace sf
