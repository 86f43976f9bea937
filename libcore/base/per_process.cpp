#include "base/per_process.hpp"

#include <pthread.h>

namespace sf {

uint64_t fork_depth() {
  static uint64_t depth = 0;
  [[maybe_unused]] static const int is_counted = ::pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

}  // namespace sf
