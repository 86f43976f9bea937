#include "base/limits.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>

namespace sf {

unsigned usable_cores() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : most_cores_used;
}

size_t descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

size_t address_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

size_t affordable_room(size_t wanted) {
  static const size_t most = address_limit() / 64;
  return std::min(wanted, most);
}

}  // namespace sf
