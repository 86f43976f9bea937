#include "io/unfinished.hpp"

#include <sys/utsname.h>

#include "base/coding.hpp"
#include "base/hash.hpp"

namespace sf {
namespace {

constexpr size_t host_digits = 8;

std::string host_prefix() {
  utsname host{};
  ::uname(&host);
  return to_hex(bytes_of(checksum_of(host.nodename))) + '-';
}

}  // namespace

std::string unfinished_name() {
  return host_prefix() + to_hex(bytes_of(random_digest()));
}

bool is_unfinished_name(std::string_view name) {
  return is_hex(take_until(name, '-'), host_digits) && is_hex(name, 2 * sizeof(Digest));
}

bool is_abandoned(std::string_view name, const struct stat& status, bool is_unlocked) {
  constexpr int64_t day = 86400;
  return is_unfinished_name(name) && ((is_unlocked && name.starts_with(host_prefix())) ||
                                      status.st_mtime + day < Timestamp::now().seconds);
}

}  // namespace sf
