#include "tar/pax_header.hpp"

#include <algorithm>
#include <numeric>

#include "base/entry_path.hpp"

namespace sf {
namespace {

constexpr size_t name_width = 100;
constexpr uint64_t largest_short_number = 07777777;
constexpr uint64_t largest_long_number = 077777777777;

struct UstarFields {
  std::string_view name;
  char type = '0';
  uint64_t size = 0;
  uint64_t mode = 0644;
  uint64_t uid = 0;
  uint64_t gid = 0;
  uint64_t mtime = 0;
  std::string_view link;
  uint64_t major = 0;
  uint64_t minor = 0;
};

void append_ustar(std::string& out, const UstarFields& fields) {
  out.append(tar_block, '\0');
  char* block = &out[out.size() - tar_block];
  const auto octal = [&](size_t offset, size_t digits, uint64_t number) {
    if (number >> (3 * digits) != 0) number = 0;
    for (; digits > 0; number >>= 3) block[offset + --digits] = static_cast<char>('0' + (number & 7));
  };
  fields.name.copy(block, name_width);
  octal(100, 7, fields.mode);
  octal(108, 7, fields.uid);
  octal(116, 7, fields.gid);
  octal(124, 11, fields.size);
  octal(136, 11, fields.mtime);
  std::fill_n(block + 148, 8, ' ');
  block[156] = fields.type;
  fields.link.copy(block + 157, name_width);
  std::copy_n(
      "ustar\0"
      "00",
      8, block + 257);
  octal(329, 7, fields.major);
  octal(337, 7, fields.minor);
  constexpr size_t used = 352;
  octal(148, 6, std::accumulate(block, block + used, 0U, [](unsigned sum, unsigned char byte) {
          return sum + byte;
        }));
  block[154] = '\0';
}

void add_pax_record(std::string& records, std::string_view key, std::string_view value) {
  const size_t rest = key.size() + value.size() + 3;
  size_t length = rest + 1;
  for (size_t power = 10; length >= power; power *= 10) ++length;
  append(records, length);
  (((records += ' ') += key) += '=') += value;
  records += '\n';
}

/// A pax time is a decimal number, so before 1970 its fraction counts backwards too.
std::string pax_time(Timestamp time) {
  if (time.nanoseconds == 0) return concat(time.seconds);
  if (time.seconds >= 0) return concat(time.seconds, '.', zero_padded(time.nanoseconds, 9));
  return concat('-', -(time.seconds + 1), '.', zero_padded(1'000'000'000 - time.nanoseconds, 9));
}

/// GNU tar's escapes for the two characters that a key cannot hold.
std::string xattr_key(std::string_view name) {
  std::string key = "SCHILY.xattr.";
  for (const char letter : name)
    key += letter == '=' ? "%3D" : letter == '%' ? "%25" : std::string_view{&letter, 1};
  return key;
}

char type_flag(const Entry& entry) {
  switch (entry.type()) {
    case S_IFLNK: return '2';
    case S_IFCHR: return '3';
    case S_IFBLK: return '4';
    case S_IFDIR: return '5';
    case S_IFIFO: return '6';
    default: return '0';
  }
}

/// The map of GNU tar's sparse format 1.0. An empty run at the end gives the file its length.
std::string sparse_map(const std::vector<DataRun>& runs, uint64_t size) {
  std::string map = concat(runs.size() + 1, '\n');
  for (const DataRun& run : runs) map += concat(run.offset, '\n', run.length, '\n');
  map += concat(size, "\n0\n");
  return map.append(tar_padding(map.size()), '\0');
}

}  // namespace

uint64_t append_tar_header(std::string& out, const TarMember& member) {
  const Entry& entry = member.entry;
  const Attributes& attributes = entry.attributes;
  thread_local std::string records;
  records.clear();
  UstarFields fields{.name = entry.path,
                     .type = member.link_to.empty() ? type_flag(entry) : '1',
                     .size = member.link_to.empty() && entry.is_file() ? entry.size : 0,
                     .mode = entry.permissions(),
                     .uid = attributes.uid,
                     .gid = attributes.gid,
                     .mtime = static_cast<uint64_t>(entry.mtime.seconds),
                     .link = member.link_to.empty() && entry.is_symlink() ? entry.target()
                                                                          : std::string_view{member.link_to},
                     .major = entry.device_major(),
                     .minor = entry.device_minor()};
  std::string name;
  std::string map;
  if (entry.is_directory()) fields.name = name = entry.path + '/';
  if (member.sparse != nullptr) {
    map = sparse_map(*member.sparse, entry.size);
    fields.size = map.size();
    for (const DataRun& run : *member.sparse) fields.size += run.length;
    add_pax_record(records, "GNU.sparse.major", "1");
    add_pax_record(records, "GNU.sparse.minor", "0");
    add_pax_record(records, "GNU.sparse.name", entry.path);
    add_pax_record(records, "GNU.sparse.realsize", concat(entry.size));
    // A reader that does not know the format must not take the packed runs for the file.
    fields.name = name = concat("GNUSparseFile.0/", name_of(entry.path).substr(0, 80));
  }
  if (fields.name.size() > name_width) add_pax_record(records, "path", fields.name);
  if (fields.link.size() > name_width) add_pax_record(records, "linkpath", fields.link);
  if (fields.size > largest_long_number) add_pax_record(records, "size", concat(fields.size));
  if (fields.uid > largest_short_number) add_pax_record(records, "uid", concat(fields.uid));
  if (fields.gid > largest_short_number) add_pax_record(records, "gid", concat(fields.gid));
  if (fields.mtime > largest_long_number || entry.mtime.nanoseconds != 0)
    add_pax_record(records, "mtime", pax_time(entry.mtime));
  for (const auto& [key, value] : decode_xattrs(attributes.xattrs))
    add_pax_record(records, xattr_key(key), value);
  if (!records.empty()) {
    append_ustar(out, {.name = "PaxHeader", .type = 'x', .size = records.size()});
    (out += records).append(tar_padding(records.size()), '\0');
  }
  append_ustar(out, fields);
  out += map;
  return fields.size - map.size();
}

}  // namespace sf
