#include "base/entry.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>

#include "base/coding.hpp"

namespace sf {
namespace {

constexpr std::array<std::pair<uint32_t, char>, 7> type_letters{{{S_IFREG, 'f'},
                                                                 {S_IFDIR, 'd'},
                                                                 {S_IFLNK, 'l'},
                                                                 {S_IFIFO, 'p'},
                                                                 {S_IFSOCK, 's'},
                                                                 {S_IFCHR, 'c'},
                                                                 {S_IFBLK, 'b'}}};

}  // namespace

Timestamp Timestamp::now() {
  timespec time{};
  ::clock_gettime(CLOCK_REALTIME, &time);
  return from(time);
}

Timestamp Timestamp::minus(double duration) const {
  constexpr double second = 1e9;
  const double back = duration - nanoseconds / second;
  const double whole = std::ceil(back);
  return {seconds - static_cast<int64_t>(whole),
          static_cast<uint32_t>(std::min((whole - back) * second, second - 1))};
}

bool same_content(const Entry& a, const Entry& b) {
  return a.type() == b.type() && a.size == b.size && a.chunk == b.chunk && a.extents == b.extents &&
         a.stored_referent() == b.stored_referent();
}

bool same_state(const Entry& a, const Entry& b) {
  return same_content(a, b) && a.mtime == b.mtime && a.attributes.mode == b.attributes.mode &&
         a.attributes.uid == b.attributes.uid && a.attributes.gid == b.attributes.gid &&
         a.attributes.device == b.attributes.device && a.attributes.xattrs == b.attributes.xattrs;
}

char type_letter(uint32_t mode) {
  for (const auto& [type, letter] : type_letters) {
    if (type == (mode & S_IFMT)) return letter;
  }
  return '?';
}

uint32_t type_of_letter(char letter) {
  for (const auto& [type, known] : type_letters) {
    if (known == letter) return type;
  }
  return 0;
}

std::string encode_xattrs(Xattrs xattrs) {
  std::sort(xattrs.begin(), xattrs.end());
  xattrs.erase(std::unique(xattrs.begin(), xattrs.end()), xattrs.end());
  std::string encoded;
  for (const auto& [name, value] : xattrs) Encoder{encoded}(name, value);
  return encoded;
}

Xattrs decode_xattrs(std::string_view encoded) {
  Xattrs xattrs;
  for (Decoder in{encoded}; !in.done();) {
    auto& [name, value] = xattrs.emplace_back();
    in(name, value);
  }
  return xattrs;
}

}  // namespace sf
